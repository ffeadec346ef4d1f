"""The pytest plugin's options and hooks. The rest is loaded when it is needed.

PYTEST_DONT_REWRITE: a sweep's child imports it before pytest starts.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from . import _running
from ._plugin_rules import RuleChecker
from ._plugin_state import FOLDER_KEY, PREFIX, STATE, State, shared_options

if TYPE_CHECKING:
    from ._plugin_session import Session
    from ._plugin_sweeper import Sweeper


def pytest_addoption(parser: pytest.Parser) -> None:
    State.environment = dict(os.environ)
    add = parser.getgroup("cufaultinj", "sweeps of CUDA faults").addoption
    add(
        "--cuda-sweep",
        action="store_true",
        help="Run each passing test again for each place where it allocates, with that call failed",
    )
    for name, value, text in shared_options():
        if value:
            add(PREFIX + name, metavar=value, help=text)
        else:
            add(PREFIX + name, action="store_const", const="true", help=text)


def pytest_configure(config: pytest.Config) -> None:
    for line in (
        "cuda_fault(calls, **keys): run the test under this rule, which must fire.",
        "cuda_sweep(calls=None, **options): sweep the test, with or without --cuda-sweep.",
    ):
        config.addinivalue_line("markers", line)
    config.stash[STATE] = State(config)
    config.pluginmanager.register(Hooks(config.stash[STATE]))
    config.pluginmanager.register(RuleChecker())


class Hooks:
    """Under xdist, each worker runs and sweeps its own tests, and the controller has the report."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._option = state.config.option
        self._failures = 0
        self._reported: set[str] = set()
        """The tests that were to be swept, and have their results."""
        # No properties: pytest 7 reads every attribute of a plugin, to find its fixtures.
        self._session: Session | None = None
        self._sweeper: Sweeper | None = None

    def _get_session(self) -> "Session":
        from ._plugin_session import Session

        self._session = self._session or Session(self._state)
        return self._session

    def _get_sweeper(self) -> "Sweeper":
        from ._plugin_sweeper import Sweeper

        self._sweeper = self._sweeper or Sweeper(self._state, self._get_session())
        return self._sweeper

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[FOLDER_KEY] = self._state.folder

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._state.names[item] = item.nodeid

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        """The command that repeats a run keeps the session's options, which may name a shard."""
        collected = list(items)
        yield
        if self._option.cuda_sweep_only and len(collected) == 1:
            items[:] = collected

    # The sweeps come before pytest-cov stops measuring, which it does in a wrapper of its own.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Iterator[None]:
        state = self._state
        if self._option.collectonly or getattr(self._option, "setuponly", False):
            state.sweeps_all, self._option.cuda_sweep_resume = False, None
        with ExitStack() as during:
            # With markers alone, the report is otherwise opened only if a test has needed it.
            if (state.sweeps_all or self._option.cuda_sweep_resume) and state.worker is None:
                self._get_session().open()
                if state.config.pluginmanager.has_plugin("dsession"):
                    during.enter_context(self._get_session().interrupting())
            outcome: Any = yield
        if self._sweeper:
            self._sweeper.sweep_all(session, has_run_all=not outcome.excinfo)

    # Inside the other wrappers, which may capture warnings or limit the time.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        state = self._state
        is_swept = not state.is_child and (
            state.sweeps_all or item.get_closest_marker("cuda_sweep")
        )
        with self._get_sweeper().running(item) if is_swept else nullcontext():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        outer, _running.current = _running.current, _running.Running(partial(self._again, item))
        with ExitStack() as during:
            during.callback(setattr, _running, "current", outer)
            if item.get_closest_marker("cuda_fault"):
                from ._plugin_items import around_body, marked_faults

                during.enter_context(around_body(item, partial(marked_faults, item)))
            yield

    def _again(self, item: pytest.Item, children: Any, awaited: _running.Awaited) -> object:
        from ._plugin_child import errand, spawn

        spawn(children, self._state, awaited=awaited)
        return errand(item)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error and os.path.exists(self._state.folder):
            from ._plugin_results import report_lost

            report_lost(self._state.folder, node, self._reported)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # xdist passes on whatever a report has. With markers alone, this is the first sign.
        if self._state.worker is None and vars(report).pop("cuda_sweep", False):
            self._get_session().has_sweeps = True
            self._reported.add(report.nodeid)
        # A worker knows only of its own failures.
        self._failures += report.failed
        if self._session and 0 < (self._option.maxfail or 0) <= self._failures:
            self._session.stop(f"stopping after {self._failures} failures")

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._state.worker is None and (self._session or os.path.exists(self._state.folder)):
            self._get_session().close(session)
        if self._sweeper:
            self._sweeper.close()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        option = self._option
        if self._session and self._session.result:
            has_passed = self._session.result["outcome"] == "passed"
            terminalreporter.section("cuda sweep", green=has_passed, red=not has_passed)
            terminalreporter.line(self._session.result["text"])
        elif not self._state.sweeps_all and (
            option.cuda_sweep_json or option.cuda_sweep_html or option.cuda_sweep_only
        ):
            terminalreporter.line("No test was swept, so there is no report: add --cuda-sweep.")
