"""Describes a pytest session to the library, and opens and closes its one report."""

import os
import shlex
import shutil
import signal
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import pytest

from ._native import suite
from ._plugin_state import PREFIX, State, shared_options
from ._sweep import reports_folder

INTERRUPTED = "it was interrupted"
_NO_SOURCES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def _program(root: str) -> str:
    """Changes with the project's Python and native modules, and with what is installed."""
    checksum = 0
    for folder, folders, files in os.walk(root):
        if folder != root and not _NO_SOURCES.isdisjoint([*folders, *files]):
            folders[:], files = [], []
        folders[:] = sorted(it for it in folders if not it.startswith("."))
        for name in sorted(it for it in files if it.endswith((".py", ".so"))):
            path = os.path.join(folder, name)
            with suppress(OSError), open(path if os.path.isfile(path) else os.devnull, "rb") as it:
                # A library may be huge, and its start has its build id.
                checksum = zlib.crc32(os.fsencode(name) + it.read(1 << 20), checksum)
    folders = [it for it in sys.path if os.path.isdir(it) and os.access(it, os.R_OK)]
    installed = {name for it in folders for name in os.listdir(it) if name.endswith("-info")}
    return " ".join([str(checksum), *sorted(installed)])


@contextmanager
def on_signal(handle: Callable[[], None]) -> Iterator[None]:
    """Handles the first SIGINT or SIGTERM, unless the program has taken or ignores that signal."""
    usual = (signal.SIG_DFL, signal.default_int_handler)

    def handler(*_: object) -> None:
        restore.close()
        handle()

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and signal.getsignal(number) in usual:
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


class Session:
    def __init__(self, state: State) -> None:
        self.has_sweeps = False
        """Whether there is to be a report."""
        self.result: dict[str, str] = {}
        self.why_stopped: str | None = None
        self._state = state
        config, started = state.config, state.config.invocation_params
        given = {name: config.getoption(PREFIX + name) for name, _, _ in shared_options()}
        self.description = {
            "command": shlex.join(["pytest", *map(str, started.args)]),
            "directory": config.rootpath,
            "startedIn": started.dir,
            "options": {name: text for name, text in given.items() if text is not None},
            "prefix": PREFIX,
            "reports": os.path.join(reports_folder(), "pytest"),
            "folder": state.folder,
        }

    def interrupting(self) -> AbstractContextManager[None]:
        return on_signal(self._interrupt)

    def open(self) -> None:
        try:
            os.makedirs(self._state.folder, 0o700, exist_ok=True)
            suite(
                "open", session=self.description, program=_program(str(self._state.config.rootpath))
            )
        except (ValueError, RuntimeError, OSError) as refusal:
            self.has_sweeps = False
            raise pytest.UsageError(f"--cuda-sweep: {refusal}") from None
        self.has_sweeps = True

    def stop(self, why: str) -> None:
        """Has every process of the session end its sweeps."""
        self.why_stopped = self.why_stopped or why
        with suppress(ValueError):
            suite("stop", session=self.description, why=why)

    def _interrupt(self) -> None:
        """For xdist's controller, which then gives its workers some seconds to tear down."""
        self.stop(INTERRUPTED)
        raise KeyboardInterrupt

    def close(self, session: pytest.Session) -> None:
        try:
            if self.has_sweeps:
                self.result = self._close(session)
        except (pytest.UsageError, ValueError, RuntimeError) as refusal:
            self.result = {"outcome": "inconclusive", "text": str(refusal)}
        finally:
            shutil.rmtree(self._state.folder, ignore_errors=True)
        if self.why_stopped == INTERRUPTED:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif self.result and self.result["outcome"] != "passed" and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _close(self, session: pytest.Session) -> Any:
        if not self._state.sweeps_all:
            self.open()
        code = pytest.ExitCode
        is_whole = session.exitstatus in (code.OK, code.TESTS_FAILED, code.NO_TESTS_COLLECTED)
        why = self.why_stopped or session.shouldstop or session.shouldfail
        words = str(why) if why else None if is_whole else INTERRUPTED
        return suite("close", session=self.description, why=words)
