"""Imports nothing of ours, since `cufaultinj sweep --preload` has a copy of this file built in."""

# The server must get as far as its refusal of an old Python.
from __future__ import annotations

import os
import time
import warnings
from contextlib import suppress

# jemalloc, which pyarrow brings, does without this thread in a fork.
_SPARE = "jemalloc_bg_thd"


def lasting(patience: int) -> list[str]:
    """The threads that a fork would lose, after a wait of at most that many milliseconds.

    OpenBLAS stops its own for a fork, and starts them again when they are needed.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not (child := os.fork()):
            os._exit(0)
    with suppress(ChildProcessError):
        os.waitpid(child, 0)
    for _ in range(patience // 10):
        names = []
        for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
            with suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:
                names.append(os.fsdecode(name.read()).strip())
        if not (names := [name for name in names if name != _SPARE]):
            break
        time.sleep(0.01)
    return names
