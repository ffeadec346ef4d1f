"""The children's side of isolated sweeps.

On its way to the sweep a process may `branch`: it stays behind, and forks whoever goes on. So a
child that is lost is replaced from the last point where that was safe.
"""

import ctypes
import faulthandler
import fcntl
import importlib
import os
import random
import signal
import stat
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from . import _threads
from ._loop import Loop
from ._native import request, step

SLOW_IMPORTS = ("torch", "torch._dynamo", "torchvision", "cupy", "jax", "numba")
"""They start no CUDA. Those that the parent has are made before a child is forked."""

_NOT_INITIALIZED = 3
_SIGACTION_BYTES = 152


def has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)


def can_fork(inherited: frozenset[int] = frozenset((0, 1, 2))) -> bool:
    """Whether each fork would be as good as a process that has come here by itself."""
    return not (has_started_cuda() or _shared_files() - inherited or _has_threads())


def fork() -> int:
    seeded = random.getstate()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    with warnings.catch_warnings():
        # Of threads that are known to be harmless.
        warnings.simplefilter("ignore")
        pid = os.fork()
    random.setstate(seeded)
    return pid


def _fork_and_wait() -> tuple[int, int] | None:
    """Gives None in the fork. Here it gives the fork's id and its status, as a shell has it."""
    # A program that ignores SIGCHLD, or reaps children in a handler, would lose that status.
    default, own = (ctypes.create_string_buffer(_SIGACTION_BYTES) for _ in range(2))
    sigaction = ctypes.CDLL(None).sigaction
    sigaction(signal.SIGCHLD, default, own)
    if not (pid := fork()):
        sigaction(signal.SIGCHLD, own, None)
        return None
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    sigaction(signal.SIGCHLD, own, None)
    return pid, status if status >= 0 else 128 - status


def _shared_files() -> frozenset[int]:
    """The descriptors through which one fork would disturb the next."""
    found = set()
    for it in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            appends = fcntl.fcntl(it, fcntl.F_GETFL) & os.O_APPEND
            if not appends and not stat.S_ISCHR(os.fstat(it).st_mode):
                found.add(it)
    return frozenset(found)


def _has_threads() -> bool:
    return threading.active_count() > 1 or bool(_threads.lasting(100))


class Family:
    """The processes behind one `Children`, as each of them sees it."""

    def __init__(self, line: Connection, folder: str, variable: str) -> None:
        self.folder = folder
        self._line = line
        self._variable = variable
        self._inherited = _shared_files()
        self._is_awaited = False

    def branch(self, *, always: bool = False) -> None:
        while True:
            if not self._is_awaited:
                self._await_order()
            if not always and not can_fork(self._inherited):
                return
            if not (ended := _fork_and_wait()):
                os.setpgid(0, 0)
                self._line.send((os.getpid(), None))
                return
            self._line.send(ended)
            self._is_awaited = False

    def _await_order(self) -> None:
        for name in self._line.recv():
            # The program's own import will show why.
            with suppress(Exception):
                importlib.import_module(name)
        self._is_awaited = True

    def errands(self) -> Iterator[Any]:
        """Makes this process the child, which ends with the parent, and gives what it is asked."""
        self._line.close()
        faulthandler.enable(2, all_threads=False)
        request("recordAsChild", folder=self.folder)
        step("adopt", folder=self.folder, variable=self._variable)
        return iter(lambda: step("awaitErrand"), None)

    def run(self, job: Callable[["Family"], object]) -> NoReturn:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        leave_after(lambda: job(self))

    def run_forked(self, job: Callable[["Family"], object], output: int) -> NoReturn:
        os.environ[self._variable] = "1"
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout = sys.stderr = os.fdopen(output, "w", buffering=1, errors="replace")
        self.run(job)


def serve(loop: Loop) -> None:
    """Makes the runs of the parent's sweep."""
    scratch = step("serve")
    try:
        loop.make_runs(scratch)
    except Exception as error:
        # It is not the body's. A failing status would pass for the body's report of its fault.
        step("record", returned={"refusal": f"a run could not be judged: {error!r:.300}"})
        raise
    step("end")


def leave_after(work: Callable[[], object]) -> NoReturn:
    """Ends the process without its exit handlers, which would write what is the parent's."""
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def main() -> NoReturn:
    line = Connection(os.dup(0))
    folder, variable, job = line.recv()
    if ended := _fork_and_wait():
        # The parent may ignore SIGCHLD, so it gets the status from here and then kills us.
        with suppress(EOFError, ConnectionError):
            line.send((os.getpid(), ended[1]))
            while True:
                line.recv()
        os._exit(0)
    Family(line, folder, variable).run(job)
