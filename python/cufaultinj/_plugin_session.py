"""Describes a pytest session to the library, and opens and closes its one report."""

import os
import shlex
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import pytest

from . import _sources
from ._native import suite
from ._plugin_state import PREFIX, State, shared_options
from ._sweep import reports_folder

INTERRUPTED = "it was interrupted"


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
        self._is_open = False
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
            program = _sources.mark(str(self._state.config.rootpath))
            suite("open", session=self.description, program=program)
        except (ValueError, RuntimeError, OSError) as refusal:
            self.has_sweeps = False
            raise pytest.UsageError(f"--cuda-sweep: {refusal}") from None
        self.has_sweeps = self._is_open = True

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
        if not self._is_open:
            self.open()
        code = pytest.ExitCode
        is_whole = session.exitstatus in (code.OK, code.TESTS_FAILED, code.NO_TESTS_COLLECTED)
        why = self.why_stopped or session.shouldstop or session.shouldfail
        words = str(why) if why else None if is_whole else INTERRUPTED
        return suite("close", session=self.description, why=words)
