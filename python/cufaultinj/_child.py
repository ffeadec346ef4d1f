"""The children's side of isolated sweeps.

On its way to the sweep a process may `branch`: it stays behind, and forks whoever goes on. So a
child that is lost is replaced from the last point where that was safe.
"""

import atexit
import ctypes
import faulthandler
import importlib
import os
import pickle
import socket
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from ._forks import Resources, Server, fork_and_wait
from ._loop import Loop
from ._native import request, step

SLOW_IMPORTS = ("torch", "torch._dynamo", "torchvision", "cupy", "jax", "numba")
"""They start no CUDA. Those that the parent has are made before a child is forked."""
JOB_FILE, ENDING_FILE = "job.pickle", "ending"

_NOT_INITIALIZED = 3
# With these, a fork would take itself for a process that a test has started.
_SESSION_VARIABLES = ("CUFAULTINJ_SESSION", "CUFAULTINJ_JOB")


def has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)


def can_fork(resources: Resources) -> bool:
    """Whether each fork would be as good as a process that has come here by itself."""
    return not (has_started_cuda() or threading.active_count() > 1 or resources.harm(0.1))


class Family:
    """The processes behind one `Children`, as each of them sees it."""

    def __init__(
        self, line: socket.socket, folder: str, variable: str, resources: Resources
    ) -> None:
        self.folder = folder
        self._server = Server(line, resources)
        self._variable = variable

    def branch(self, *, always: bool = False) -> None:
        def prepare(order: bytes) -> bool:
            for name in order.decode().split()[1:]:
                # The program's own import will show why.
                with suppress(Exception):
                    importlib.import_module(name)
            return always or can_fork(self._server.resources)

        self._server.serve(one_at_a_time=True, can_fork=prepare)

    def errands(self) -> Iterator[Any]:
        """Makes this process the child, which ends with the parent, and gives what it is asked."""
        self._server.line.close()
        faulthandler.enable(2, all_threads=False)
        request("recordAsChild", folder=self.folder)
        step("adopt", folder=self.folder, variable=self._variable)
        # The exit handlers so far are about what belongs to the processes that stay behind.
        atexit._clear()
        finalizers: Any = weakref.finalize
        for it in finalizers._registry.values():
            it.atexit = False
        finalizers._registered_with_atexit = False
        return iter(lambda: step("awaitErrand"), None)

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Goes around the child's tear-down, for which the parent then waits."""
        open(os.path.join(self.folder, ENDING_FILE), "wb").close()
        try:
            yield
        finally:
            if processes := sys.modules.get("multiprocessing.util"):
                processes._run_finalizers()
            atexit._run_exitfuncs()

    def run(self, job: Callable[["Family"], object]) -> NoReturn:
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        leave_after(lambda: job(self))

    def run_forked(self, job: Callable[["Family"], object], output: int) -> NoReturn:
        os.environ[self._variable] = "1"
        for name in _SESSION_VARIABLES if _SESSION_VARIABLES[0] in os.environ else ():
            os.environ.pop(name, None)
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
    line, folder = socket.socket(fileno=os.dup(0)), sys.argv[1]
    with open(os.path.join(folder, JOB_FILE), "rb") as file:
        variable, job = pickle.load(file)
    family = Family(line, folder, variable, Resources())
    if ended := fork_and_wait():
        # The parent may ignore SIGCHLD, so it gets the status from here and then kills us.
        with suppress(ConnectionError):
            line.send(f"{os.getpid()} {ended[1]}".encode())
            while line.recv(1):
                pass
        os._exit(0)
    family.run(job)
