"""The parent's side of isolated sweeps: it starts and ends children as the library asks.

The process that it starts forks each child, for as long as that is safe; see `_child`.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from ._child import SLOW_IMPORTS, Family, fork
from ._native import request, step

# For a child to come to the sweep, and for its first run.
START_SECONDS = 300.0
# For the last child's tear-down.
_ENDING_SECONDS = 30.0
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from cufaultinj._child import main; main()"
_COVERAGE = ("COV_CORE_", "COVERAGE_PROCESS_")

Job = Callable[[Family], object]
"""What a new process is to do."""


class Children:
    """One child at a time, which serves one sweep after another until it is lost or spoilt."""

    def __init__(self, hint: str) -> None:
        self.folder = tempfile.mkdtemp(prefix="cufaultinj-")
        self._hint = hint
        self._output = os.path.join(self.folder, "output")
        self._token = os.urandom(16).hex()
        self._variable = f"CUFAULTINJ_CHILD_{self._token}"
        self._line: Connection | None = None
        # Each has forked the next, and leads a group. The last is the child, unless that has ended.
        self._pids: list[int] = []
        # How the child has ended, as a shell gives it; None while it runs.
        self._status: int | None = 0
        self._launch: Callable[[], None] = _cannot_launch

    @property
    def has_child(self) -> bool:
        return self._status is None

    def spawn_with(self, job: Job, path: list[str], environment: Mapping[str, str]) -> None:
        """Has new interpreters started when they are needed. The job must be fit for pickle."""
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        package = os.path.dirname(os.path.dirname(__file__))
        command = [sys.executable, *flags, "-u", "-c", _BOOT, *path, package]
        variables = {
            # Otherwise `torch.cuda.is_available()` starts CUDA, and nothing can be forked after it.
            "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
            **{key: it for key, it in environment.items() if not key.startswith(_COVERAGE)},
            self._variable: "1",
        }

        def launch() -> None:
            self._line, theirs = Pipe()
            with theirs, open(self._output, "ab") as output:
                moves = [(theirs.fileno(), 0), (output.fileno(), 1), (1, 2)]
                actions = [(os.POSIX_SPAWN_DUP2, *move) for move in moves]
                pid = os.posix_spawn(
                    command[0], command, variables, file_actions=actions, setpgroup=0
                )
            self._pids = [pid]
            self._send((self.folder, self._variable, job))

        self._launch = launch

    def fork_with(self, job: Job) -> None:
        """Keeps a copy of this process as it is now, from which each child is forked."""
        self._line, theirs = Pipe()
        with theirs, open(self._output, "ab") as output:
            pid = fork()
            os.setpgid(pid, pid)
            if not pid:
                self._line.close()
                Family(theirs, self.folder, self._variable).run_forked(job, output.fileno())
        self._pids = [pid]

    def settings(self, errand: object, start_seconds: float = START_SECONDS) -> dict[str, Any]:
        """What makes a sweep one of theirs. The child gets the errand as JSON."""
        return {"startLimit": start_seconds, "errand": {"folder": self.folder, "order": errand}}

    def supervise(self) -> None:
        """Goes on until the sweep that has begun is done."""
        is_fit = False
        try:
            while (order := step("next", status=self._poll()))["do"] != "done":
                if order["do"] == "start":
                    self._replace()
            is_fit = order["ending"]
        finally:
            if not is_fit:
                self._end_child()

    def close(self) -> None:
        try:
            if self.has_child:
                step("dismiss", folder=self.folder)
                self._wait(_ENDING_SECONDS)
        finally:
            self._end_from(0, 0)
            request("endChild", token=self._token)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _replace(self) -> None:
        self._end_child()
        open(self._output, "wb").close()
        step("attach", folder=self.folder, hint=self._hint)
        if not self._pids:
            self._launch()
        self._status = None
        self._send([name for name in SLOW_IMPORTS if name in sys.modules])

    def _send(self, message: object) -> None:
        # Its status will say that it is gone.
        with suppress(ConnectionError):
            if self._line:
                self._line.send(message)

    def _poll(self) -> int | None:
        with suppress(EOFError, ConnectionError):
            while self._line and self._line.poll():
                pid, status = self._line.recv()
                if status is None:
                    self._pids.append(pid)
                elif pid in self._pids:
                    self._end_from(self._pids.index(pid), status)
                else:
                    self._status = status
        if self._pids and (status := _status_of(self._pids[0])) is not None:
            self._end_from(0, status)
        return self._status

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)

    def _end_child(self) -> None:
        if self._poll() is None and self._pids:
            _kill(self._pids[-1])
            self._wait(_ENDING_SECONDS)
        if self.has_child:
            self._end_from(0, 0)

    def _end_from(self, position: int, status: int) -> None:
        """Ends one of the processes, with all that it has started."""
        ended, self._pids, self._status = self._pids[position:], self._pids[:position], status
        for pid in reversed(ended):
            _kill(pid)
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


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _cannot_launch() -> None:
    raise RuntimeError("the process that forks this sweep's children has been ended")
