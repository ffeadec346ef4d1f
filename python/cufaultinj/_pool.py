"""Lets a memory pool that is written in Python take part in `@poolAlloc`."""

import ctypes
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

from ._native import library


class _Name:
    @staticmethod
    def from_param(name: str) -> bytes:
        return name.encode(errors="replace")


class _Size:
    @staticmethod
    def from_param(size: SupportsIndex) -> ctypes.c_size_t:
        if not 0 <= (count := operator.index(size)) < 1 << 64:
            raise ValueError(f"{count} is no number of bytes")
        return ctypes.c_size_t(count)


def _bind() -> Any:
    """A stack ends at the first frame of this package, so no Python function may wrap the call."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_bool, _Name, _Size)  # type: ignore[arg-type]
    function = prototype(("cufaultinj_should_fail", library()), ((1, "pool"), (1, "bytes")))
    function.__doc__ = "Counts a match of `@poolAlloc`, and says whether the pool must fail it."
    return function


should_fail: Callable[[str, SupportsIndex], bool] = _bind()
