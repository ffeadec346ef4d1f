"""The parent's side of isolated sweeps: it starts and ends children as the library asks.

The process that it starts forks each child, for as long as that is safe; see `_child`.
"""

import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ._child import ENDING_FILE, JOB_FILE, SLOW_IMPORTS, Family
from ._forks import Resources, fork
from ._native import request, step

# For a child to come to the sweep, for its first run, and for its tear-down.
START_SECONDS = 300.0
# For a child to leave its run, as a rule and after an interruption.
_ENDING_SECONDS, _RUN_SECONDS = 30.0, 2.0
_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from cufaultinj._child import main; main()"

Job = Callable[[Family], object]
"""What a new process is to do."""


class Children:
    """One child at a time, which serves one sweep after another until it is lost or spoilt."""

    def __init__(self, hint: str, folder: str | None = None) -> None:
        self.folder = folder or tempfile.mkdtemp(prefix="cufaultinj-")
        self.is_interrupted = False
        """A signal handler sets this to end the sweep that is under way."""
        self._owns_folder = folder is None
        self._hint = hint
        self._output = os.path.join(self.folder, "output")
        self._ending = os.path.join(self.folder, ENDING_FILE)
        self._token = os.urandom(16).hex()
        self._variable = f"CUFAULTINJ_CHILD_{self._token}"
        self._line: socket.socket | None = None
        # Each has forked the next, and leads a group. The last is the child, unless that has ended.
        self._pids: list[int] = []
        # How the child has ended, as a shell gives it; None while it runs.
        self._status: int | None = 0
        self._launch: Callable[[], None] = _cannot_launch

    def spawn_with(self, job: Job, path: list[str], environment: Mapping[str, str]) -> None:
        """Has new interpreters started when they are needed. The job must be fit for pickle."""
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        package = os.path.dirname(os.path.dirname(__file__))
        command = [sys.executable, *flags, "-u", "-c", _BOOT, self.folder, *path, package]
        variables = {
            # Otherwise `torch.cuda.is_available()` starts CUDA, and nothing can be forked after it.
            "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
            **environment,
            self._variable: "1",
        }

        def launch() -> None:
            with open(os.path.join(self.folder, JOB_FILE), "wb") as file:
                pickle.dump((self._variable, job), file)
            self._line, theirs = _line()
            with theirs, open(self._output, "ab") as output:
                moves = [(theirs.fileno(), 0), (output.fileno(), 1), (1, 2)]
                actions = [(os.POSIX_SPAWN_DUP2, *move) for move in moves]
                pid = os.posix_spawn(
                    command[0], command, variables, file_actions=actions, setpgroup=0
                )
            self._pids = [pid]

        self._launch = launch

    def fork_with(self, job: Job, resources: Resources) -> None:
        """Keeps a copy of this process as it is now, from which each child is forked."""
        self._line, theirs = _line()
        with theirs, open(self._output, "ab") as output:
            pid = fork()
            os.setpgid(pid, pid)
            if not pid:
                self._line.close()
                family = Family(theirs, self.folder, self._variable, resources)
                family.run_forked(job, output.fileno())
        self._pids = [pid]

    def settings(self, errand: object, start_seconds: float = START_SECONDS) -> dict[str, Any]:
        """What makes a sweep one of theirs. The child gets the errand as JSON."""
        return {"startLimit": start_seconds, "errand": {"folder": self.folder, "order": errand}}

    def supervise(self) -> None:
        """Goes on until the sweep that has begun is done."""
        is_fit = False
        try:
            while (order := step("next", status=self._poll()))["do"] != "done":
                if self.is_interrupted:
                    raise KeyboardInterrupt
                if order["do"] == "start":
                    self._replace()
            is_fit = order["ending"]
        finally:
            if not is_fit:
                self.end_child()

    def close(self) -> None:
        try:
            self.end_child()
        finally:
            self._end_from(0, 0)
            request("endChild", token=self._token)
            if self._owns_folder:
                shutil.rmtree(self.folder, ignore_errors=True)

    def _replace(self) -> None:
        self.end_child()
        open(self._output, "wb").close()
        with suppress(FileNotFoundError):
            os.remove(self._ending)
        step("attach", folder=self.folder, hint=self._hint)
        if not self._pids:
            self._launch()
        self._status = None
        imports = [name for name in SLOW_IMPORTS if name in sys.modules]
        # Its status will say if it is gone.
        with suppress(ConnectionError):
            if self._line:
                self._line.send(" ".join(["import", *imports]).encode())

    def _poll(self) -> int | None:
        with suppress(BlockingIOError, ConnectionError):
            while self._line and (answer := self._line.recv(100, socket.MSG_DONTWAIT)):
                pid, *status = map(int, answer.split())
                if not status:
                    self._pids.append(pid)
                elif pid in self._pids:
                    self._end_from(self._pids.index(pid), status[0])
                else:
                    self._status = status[0]
        if self._pids and (first := _status_of(self._pids[0])) is not None:
            self._end_from(0, first)
        return self._status

    def _wait(self, seconds: float, *, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while self._poll() is None and time.monotonic() < deadline and not until():
            time.sleep(0.002)

    def _await_tear_down(self) -> None:
        has_begun = partial(os.path.exists, self._ending)
        self._wait(_RUN_SECONDS if self.is_interrupted else _ENDING_SECONDS, until=has_begun)
        if self._poll() is None and self._pids and not has_begun():
            with suppress(ProcessLookupError):
                os.kill(self._pids[-1], signal.SIGINT)
            self._wait(2 * _RUN_SECONDS, until=has_begun)
        if has_begun():
            self._wait(START_SECONDS)
        if self._poll() is None:
            print(
                "cufaultinj: a sweep's child has hung before its fixtures were gone",
                file=sys.stderr,
            )

    def end_child(self) -> None:
        """Lets the child tear down what it has set up, unless it has hung."""
        if self._poll() is None and step("dismiss", folder=self.folder):
            self._await_tear_down()
        if self._poll() is None and self._pids:
            request("endChild", root=self._pids[-1])
            self._wait(_ENDING_SECONDS)
        if self._status is None:
            self._end_from(0, 0)

    def _end_from(self, position: int, status: int) -> None:
        """Ends one of the processes, with all that it has started."""
        ended, self._pids, self._status = self._pids[position:], self._pids[:position], status
        for pid in reversed(ended):
            request("endChild", root=pid)
        if ended and self._line and not self._pids:
            with suppress(ChildProcessError):
                os.waitpid(ended[0], 0)
            self._line.close()
            self._line = None


def _status_of(first: int) -> int | None:
    """The status of the first process, as a shell gives it, or None while it runs."""
    try:
        end = os.waitid(os.P_PID, first, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        # This program ignores SIGCHLD. The first process only waits, so it has been killed.
        return 128 + signal.SIGKILL
    return end.si_status + (0 if end.si_code == os.CLD_EXITED else 128) if end else None


def _line() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair(type=socket.SOCK_SEQPACKET)
    for end in ends:
        # The program may have set a default time limit for all sockets.
        end.setblocking(True)
    return ends


def _cannot_launch() -> None:
    raise RuntimeError("the process that forks this sweep's children has been ended")
