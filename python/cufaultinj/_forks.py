"""The fork server: it holds a process at some point, and forks it for each order that it gets.

It serves pytest, isolated sweeps and `cufaultinj sweep --preload`. The command has a copy of this
file built in, so the file imports nothing of ours.
"""

# The command must get as far as its refusal of an old Python.
from __future__ import annotations

import ctypes
import fcntl
import os
import random
import signal
import socket
import stat
import sys
import time
import warnings
from contextlib import suppress
from typing import Callable  # noqa: UP035

# jemalloc, which pyarrow brings, does without this thread in a fork.
_SPARE = "jemalloc_bg_thd"
_SIGACTION_BYTES = 152
_MOST_BYTES, _MOST_FILES = 1 << 16, 4


def fork() -> int:
    """The fork goes on with the same random numbers."""
    seeded = random.getstate()
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    with warnings.catch_warnings():
        # Of threads that are known to be harmless.
        warnings.simplefilter("ignore")
        pid = os.fork()
    random.setstate(seeded)
    return pid


def fork_and_wait() -> tuple[int, int] | None:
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


def move(source: int, descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.dup2(source, descriptor, os.get_inheritable(descriptor))
    os.close(source)


def descriptors() -> set[int]:
    return {int(it) for it in os.listdir("/proc/self/fd") if os.path.exists(f"/proc/self/fd/{it}")}


def _shared_memory() -> set[bytes]:
    with open("/proc/self/maps", "rb") as maps:
        return {line for line in maps if b" rw-s " in line}


def _lasting_threads(patience: float) -> list[str]:
    """The threads that a fork would lose, after a wait of at most that many seconds.

    OpenBLAS stops its own for a fork, and starts them again when they are needed.
    """
    if not fork_and_wait():
        os._exit(0)
    deadline = time.monotonic() + patience
    while True:
        names = []
        for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
            with suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:
                names.append(os.fsdecode(name.read()).strip())
        names = [name for name in names if name != _SPARE]
        if not names or time.monotonic() > deadline:
            return names
        time.sleep(0.01)


class Resources:
    """What a process has acquired since this was made, and whether its forks can each have that."""

    def __init__(self, *, from_now: bool = True) -> None:
        self._descriptors = descriptors() if from_now else {0, 1, 2}
        self._memory = _shared_memory() if from_now else set()
        self._positions: dict[int, int] = {}
        """Of the files that are being read."""

    def harm(self, patience: float) -> str | None:
        """Why a fork would not be as good as a process that has come here by itself, if so."""
        if threads := _lasting_threads(patience):
            return f"leaves threads running ({', '.join(threads)}), which a fork would lose"
        self._positions = {}
        for it in descriptors() - self._descriptors:
            mode, flags = os.fstat(it).st_mode, fcntl.fcntl(it, fcntl.F_GETFL)
            if stat.S_ISREG(mode) and flags & os.O_ACCMODE == os.O_RDONLY:
                self._positions[it] = os.lseek(it, 0, os.SEEK_CUR)
            elif not stat.S_ISCHR(mode) and not flags & os.O_APPEND:
                name = os.readlink(f"/proc/self/fd/{it}")
                return f"leaves {name} open, which all runs would share"
        if _shared_memory() - self._memory:
            return "maps shared memory, such as a lock, which all runs would share"
        return None

    def make_own(self) -> None:
        """In a fork: gives it its own position in each file that is being read."""
        for descriptor, position in self._positions.items():
            move(os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY), [descriptor])
            os.lseek(descriptor, position, os.SEEK_SET)


class Server:
    """An order is one message on the line, which may bring descriptors."""

    def __init__(self, line: socket.socket, resources: Resources) -> None:
        self.line = line
        self.resources = resources
        self._order: tuple[bytes, list[int]] | None = None

    def serve(
        self, *, one_at_a_time: bool, can_fork: Callable[[bytes], bool] = lambda _: True
    ) -> tuple[bytes, list[int]]:
        """Returns only in the process that is to carry out an order, and gives that order.

        That is this process itself if it cannot be forked. A fork may call this again further on,
        and then becomes the server of later orders. With `one_at_a_time`, a fork leads a process
        group and sends its id, and its end is answered with its id and its status.
        """
        while True:
            order, files = self._order = self._order or self._await_order()
            if not can_fork(order):
                return order, files
            ended = fork_and_wait() if one_at_a_time else fork()
            if not ended:
                self.resources.make_own()
                if one_at_a_time:
                    os.setpgid(0, 0)
                    self.tell(os.getpid())
                return order, files
            self._order = None
            for file in files:
                os.close(file)
            if isinstance(ended, tuple):
                self.tell(*ended)
            else:
                with suppress(ChildProcessError):
                    while os.waitpid(-1, os.WNOHANG)[0]:
                        pass

    def tell(self, *numbers: int) -> None:
        with suppress(ConnectionError):
            self.line.send(" ".join(map(str, numbers)).encode())

    def _await_order(self) -> tuple[bytes, list[int]]:
        with suppress(ConnectionError):
            order, files, _, _ = socket.recv_fds(self.line, _MOST_BYTES, _MOST_FILES)
            if order:
                return order, files
        os._exit(0)
