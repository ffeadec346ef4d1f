"""Runs each test as always, and holds its result back until its sweep has been made.

The sweeps come after the last ordinary run, so that their child never sets up a fixture which this
process still has.
"""

import gc
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import pytest

from . import _allocators, _coverage
from ._children import START_SECONDS, Children
from ._frameworks import Frameworks
from ._native import request, suite
from ._plugin_child import errand, spawn
from ._plugin_items import around_body, marked_settings, repeating_arguments
from ._plugin_results import Result, note_held, skipped
from ._plugin_session import INTERRUPTED, Session, on_signal
from ._plugin_state import State
from ._sweep import plan

_HINT = "It collects the same tests, and runs only those that are swept."
_NOT_PASSED = "failed, skipped or expected to fail"
_TAKEN = "another plugin runs it"
_ELSEWHERE = "this worker is on another machine. Sweep shards there, and merge their reports"
_REFUSALS = (TypeError, ValueError, RuntimeError, OSError)


@dataclass
class _Held:
    """A test that has had its ordinary run."""

    result: Result
    position: int | None
    """Among the tests of xdist's worker."""
    seconds: float


def _empty_caches() -> None:
    # A rule that a fixture has set would take these calls for the test's.
    if _allocators.started() and not request("rules"):
        Frameworks(empties_pools=True).release_memory()


class Sweeper:
    def __init__(self, state: State, session: Session) -> None:
        self._state, self._session, config = state, session, state.config
        plugins = config.pluginmanager.get_plugins()
        # It sends a report on only if that is of the test which it takes to be running.
        self._interactor: Any = next(
            (it for it in plugins if type(it).__name__ == "WorkerInteractor"), None
        )
        self._held: list[_Held] = []
        self._has_watched = False
        """Whether the body of the running test has run in this process."""
        self._refusal: Exception | None = None
        """What keeps the running test from being watched."""
        self._children: Children | None = None
        self._variables: dict[str, str] = {}
        """With these, the processes that a test starts come within reach."""
        self._unjoined: Exception | None = None
        try:
            self._join()
        except _REFUSALS as refusal:
            self._unjoined = refusal

    def _join(self) -> None:
        state = self._state
        if state.sweeps_all and not os.path.isdir(state.folder):
            raise RuntimeError(_ELSEWHERE)
        # A child removes its folder if this process is killed.
        folder = os.path.join(state.folder, str(state.worker["workerid"]) if state.worker else "")
        for it in (state.folder, folder):
            os.makedirs(it, 0o700, exist_ok=True)
        self._variables = suite(
            "join",
            session=self._session.description,
            children=folder,
            testFiles={"conftest.py", *(item.path.name for item in state.names)},
            stopsEarly=bool(state.config.option.maxfail),
        )
        self._children = Children(_HINT, folder)

    def close(self) -> None:
        if self._children:
            self._children.close()

    @contextmanager
    def running(self, item: pytest.Item) -> Iterator[None]:
        """Goes around the ordinary run."""
        self._has_watched, self._refusal = False, self._unjoined
        is_function, pid, result = isinstance(item, pytest.Function), os.getpid(), Result(item)

        def watching() -> AbstractContextManager[None]:
            return self._watching(item) if os.getpid() == pid else nullcontext()

        watched = around_body(item, watching) if is_function else nullcontext()
        with watched, self._reaching_processes(), result.holding():
            yield
        position = getattr(self._interactor, "item_index", None)
        test = _Held(result, position, sum(it.duration for it in result.reports))
        name, failure = self._name(item), None
        is_marked = bool(item.get_closest_marker("cuda_sweep"))
        if not (is_function and result.has_passed and result.call and result.is_whole):
            self._leave_alone(name, _NOT_PASSED if is_function else "no test function")
        elif not (self._has_watched or is_marked):
            self._leave_alone(name, _TAKEN)
        elif self._unjoined:
            failure = f"the test cannot be swept: {self._unjoined}"
        else:
            vars(result.call)["cuda_sweep"] = True
            if self._refusal or not self._has_watched:
                failure = suite("refuse", name=name, why=str(self._refusal or _TAKEN))
            elif suite("list", name=name, seconds=test.seconds, isAskedFor=is_marked):
                self._held.append(test)
                if worker := self._state.worker:
                    note_held(self._state.folder, worker["workerid"], item)
                return
        self._report(test, failure)

    def _leave_alone(self, name: str, why: str) -> None:
        if self._state.sweeps_all and self._children:
            suite("leaveAlone", name=name, why=why)

    def _name(self, item: pytest.Item) -> str:
        return self._state.names.get(item, item.nodeid)

    @contextmanager
    def _reaching_processes(self) -> Iterator[None]:
        before = {name: os.environ.get(name) for name in self._variables}
        os.environ.update(self._variables)
        try:
            yield
        finally:
            for name, value in before.items():
                os.environ.pop(name, None)
                os.environ.update({} if value is None else {name: value})

    @contextmanager
    def _watching(self, item: pytest.Item) -> Iterator[None]:
        self._has_watched = True
        try:
            if not self._refusal:
                rule = marked_settings(item).get("rule")
                if suite("needsEmptyCaches", rule=rule):
                    _empty_caches()
                suite("watch", rule=rule)
        except _REFUSALS as refusal:
            self._refusal = refusal
        try:
            yield
        finally:
            if not self._refusal:
                suite("watched")

    def _report(self, test: _Held, failure: str | None, cut_short: str | None = None) -> None:
        item, call = test.result.item, test.result.call
        if call and failure:
            call.outcome, call.longrepr = "failed", failure
        elif call and cut_short:
            vars(call).update(skipped(item.path, item.location[1], cut_short))
        if self._interactor:
            self._interactor.item_index = test.position
        test.result.release()

    def sweep_all(self, session: Any, *, has_run_all: bool) -> None:
        """Makes the sweeps that the library asks for, and reports each test when it says so."""
        if not (children := self._children):
            return

        def stop_if_asked() -> None:
            if why := session.shouldfail or session.shouldstop:
                self._session.stop(str(why))

        def interrupt() -> None:
            self._session.stop(INTERRUPTED)
            children.is_interrupted = True

        stop_if_asked()
        if not has_run_all:
            self._session.stop("not all tests have had their ordinary run")
        if self._held and not self._session.why_stopped:
            session._setupstate.teardown_exact(None)
            # The child needs that memory.
            gc.collect()
            _empty_caches()
            spawn(children, self._state, self._variables, _coverage.settings())
        with on_signal(interrupt):
            try:
                while turn := suite("nextTurn"):
                    if turn["do"] == "sweep":
                        self._sweep(turn["test"], children)
                    else:
                        self._report(self._held[turn["test"]], turn["failure"], turn["cutShort"])
                        stop_if_asked()
            finally:
                children.end_child()
        _coverage.add_runs(children.folder)

    def _sweep(self, number: int, children: Children) -> None:
        test = self._held[number]
        item, started = test.result.item, time.perf_counter()
        again = shlex.join(["pytest", *repeating_arguments(item, self._name(item), self._state)])
        settings = {
            "name": self._name(item),
            "reproduce": (f"{again} --cuda-sweep-only=", ""),
            "inSuite": True,
            **marked_settings(item),
            **children.settings(errand(item), START_SECONDS + 10 * test.seconds),
        }
        try:
            plan(settings, children.supervise)
        except _REFUSALS as refusal:
            suite("fail", test=number, why=str(refusal))
        except KeyboardInterrupt:
            self._session.stop(INTERRUPTED)
        if test.result.call:
            test.result.call.duration += time.perf_counter() - started
