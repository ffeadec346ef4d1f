"""The library's control protocol: a JSON request in, a JSON reply out."""

import ctypes
import functools
import json
import operator
import os
import sys
from contextlib import suppress
from typing import Any, SupportsIndex


@functools.cache
def library() -> ctypes.CDLL:
    """This copy passes its requests on, if the process has an earlier one."""
    try:
        loaded = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcufaultinj.so"))
    except OSError as error:
        raise RuntimeError(f"cannot load cufaultinj's library: {error}") from error
    loaded.cufaultinj_call.argtypes = [ctypes.c_char_p]
    loaded.cufaultinj_call.restype = ctypes.c_void_p
    loaded.cufaultinj_free.argtypes = [ctypes.c_void_p]
    loaded.cufaultinj_free.restype = None
    # An injected library of an earlier release does not know this request.
    with suppress(ValueError):
        _send(loaded, "setPackages", folders=[it for it in map(str, sys.path) if os.path.isabs(it)])
    return loaded


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, SupportsIndex):
        return operator.index(value)
    if isinstance(value, range | set | frozenset):
        return list(value)
    raise ValueError(f"expected a number, a text or a list, not {value!r:.80}")


# A test's mock of `json.dumps` or `json.loads` is in force while it is watched.
to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain).encode
from_json = json.JSONDecoder().decode


def request(op: str, /, **fields: object) -> Any:
    return _send(library(), op, **fields)


def _send(loaded: ctypes.CDLL, op: str, /, **fields: object) -> Any:
    text = loaded.cufaultinj_call(to_json({"op": op, **fields}).encode(errors="replace"))
    try:
        reply = from_json(ctypes.string_at(text).decode())
    finally:
        loaded.cufaultinj_free(text)
    if error := reply.get("error"):
        raise (ValueError if error["kind"] == "invalid" else RuntimeError)(error["message"])
    return reply["ok"]


def step(step: str, /, **fields: object) -> Any:
    """Sends one of a sweep's requests."""
    return request("sweep", step=step, **fields)


def suite(name: str, /, **fields: object) -> Any:
    """Sends one of a test session's requests."""
    return request("suite", request={name: fields})
