"""Makes the runs that the library asks for, and tells it what came of each."""

import gc
import operator
import os
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from . import _operands, _thrown, _values
from ._alarm import Alarm, Overdue
from ._frameworks import Frameworks
from ._native import step

Gauges = Mapping[str, Callable[[], int]]


class Run:
    """One run, as its trial sees it."""

    def __init__(self, frameworks: Frameworks, arrays: str) -> None:
        self.raised: list[BaseException] = []
        """By the body, and then by its tear-down."""
        self.in_threads: list[BaseException] = []
        self.refusal: Exception | None = None
        """The library's own, which the body must not be blamed for."""
        self.value: dict[str, object] = {}
        self._frameworks = frameworks
        self._arrays = arrays

    def call(self, body: Callable[[], object]) -> None:
        """Calls the body under the run's fault, and reads its value without."""
        with self.armed():
            value = body()
            leaves = None if value is None else _values.gather(value)
        if leaves is not None:
            self.value = _values.write(leaves, self._arrays)

    @contextmanager
    def armed(self) -> Iterator[None]:
        """Has the run's fault in force for a block, and raises the errors of its queued work."""
        self._frameworks.release_memory()
        self._tell("arm")
        hook = threading.excepthook
        threading.excepthook = partial(self._thread_failed, hook)
        try:
            yield
        finally:
            threading.excepthook = hook
            self._tell("disarm")
        if error := step("synchronize")["error"]:
            raise RuntimeError(f"waiting for the GPU at the end of the run gave {error}")

    def _thread_failed(self, hook: Callable[[Any], object], ended: Any) -> None:
        """Python only prints an exception that ends a thread."""
        if ended.exc_value is not None and not isinstance(ended.exc_value, SystemExit):
            self.in_threads.append(ended.exc_value)
        hook(ended)

    def _tell(self, request: str) -> None:
        try:
            step(request)
        except (ValueError, RuntimeError) as refusal:
            self.refusal = refusal
            raise


Trial = Callable[[Run], None]
"""One run with its set-up and tear-down. Once it has returned, nothing may hold its objects."""


class Loop:
    def __init__(
        self, trial: Trial, gauges: Gauges | None = None, allow: _thrown.Allowed | None = None
    ) -> None:
        self.clean_failure: BaseException | None = None
        """What one of the first runs, which have no faults, has raised."""
        self._trial = trial
        self._gauges = gauges or {}
        self._allow = allow
        self._pid = os.getpid()
        self._has_value = False

    def make_runs(self, scratch: str | None = None) -> None:
        with (
            tempfile.NamedTemporaryFile(prefix="cufaultinj-", dir=scratch) as file,
            ExitStack() as at_end,
        ):
            order = step("next")
            frameworks = Frameworks(order.get("emptyCaches", False))
            # This looks through all objects, so it must come before they are frozen.
            frameworks.release_memory()
            at_end.callback(gc.unfreeze)
            # A collection ends each run. It is quick if it leaves out all that was there before
            # the sweep, and what the first run has imported.
            gc.freeze()
            is_first = True
            while order["do"] == "run":
                self._make_run(frameworks, file.name, order["learning"], order["limit"])
                if is_first:
                    gc.freeze()
                is_first, order = False, step("next")

    def _make_run(
        self, frameworks: Frameworks, arrays: str, learning: bool, limit: float | None
    ) -> None:
        run, alarm, before = Run(frameworks, arrays), Alarm(limit), {}
        with _operands.recording():
            with self._catching(run), alarm:
                before = self._levels()
                frameworks.rewind_generators()
                self._trial(run)
            returned = self._outcome(run, learning)
        if not alarm.has_rung:
            with self._catching(run):
                gc.collect()
                frameworks.release_memory()
                levels = self._levels().items()
                returned["gauges"] = {name: (before.get(name, now), now) for name, now in levels}
            if run.raised and not returned["thrown"]["raised"]:
                returned |= self._outcome(run, learning)
        step("record", returned=returned)

    @contextmanager
    def _catching(self, run: Run) -> Iterator[None]:
        try:
            yield
        except Overdue:
            pass
        except BaseException as error:
            if os.getpid() != self._pid:
                _leave_fork(error)
            if isinstance(error, KeyboardInterrupt):
                raise
            run.raised.append(error)
        if os.getpid() != self._pid:
            _leave_fork(SystemExit())

    def _outcome(self, run: Run, learning: bool) -> dict[str, Any]:
        """Lets go of the exceptions, whose tracebacks hold the body's objects."""
        errors = {"raised": run.raised, "in_threads": run.in_threads}
        run.raised, run.in_threads = [], []
        if run.refusal:
            raise run.refusal
        if learning and errors["raised"]:
            if _thrown.is_abort(errors["raised"][0]):
                raise errors["raised"][0]
            self.clean_failure = errors["raised"][0]
        describe = partial(_thrown.describe, allowed=self._allow)
        thrown = {"thrown": {key: list(map(describe, it)) for key, it in errors.items()}}
        if errors["raised"]:
            return thrown
        self._has_value |= bool(run.value)
        return thrown | (run.value or ({"value": "value = None"} if self._has_value else {}))

    def _levels(self) -> dict[str, int]:
        return {name: operator.index(gauge()) for name, gauge in self._gauges.items()}


def _leave_fork(error: BaseException) -> None:
    """A process that the body has forked must not go on with the sweep, or tidy it up."""
    if not isinstance(error, SystemExit):
        traceback.print_exception(error)
    sys.stdout.flush()
    status = error.code if isinstance(error, SystemExit) else 1
    os._exit(status if isinstance(status, int) else int(status is not None))
