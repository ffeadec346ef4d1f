"""The pytest plugin's options and hooks. The rest is loaded when it is needed.

PYTEST_DONT_REWRITE: a sweep's child imports it before pytest starts.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from . import _running
from ._plugin_rules import RuleChecker

if TYPE_CHECKING:
    from ._plugin_summary import Summary
    from ._plugin_sweeper import Sweeper

NAME = "cufaultinj-session"
_TAKEN = "another plugin runs it"
# Before any test folder is put on it.
_PATH = list(sys.path)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("cufaultinj", "sweeps of CUDA faults").addoption
    add(
        "--cuda-sweep",
        action="store_true",
        help="run each passing test again for each place where it allocates, with that call failed",
    )
    add(
        "--cuda-sweep-calls",
        metavar="CALLS",
        help="sweep these calls, as in --cuda-sweep-calls=@copy,@launch, or a rule in JSON",
    )
    add("--cuda-sweep-json", metavar="FILE", help="write the report as JSON")
    add("--cuda-sweep-html", metavar="FILE", help="write the report as a page")
    add(
        "--cuda-sweep-baseline",
        metavar="FILE",
        help="let the findings pass whose causes this JSON report has too",
    )
    add("--cuda-sweep-only", metavar="RUN", help="make only the run that a finding names")
    add(
        "--cuda-sweep-every-call",
        action="store_true",
        default=None,
        help="fail each call, and not only the first and the last from each place",
    )
    add(
        "--cuda-sweep-timeout",
        metavar="SECONDS",
        type=float,
        help="the limit for one run; by default, from how long clean runs take",
    )
    add(
        "--cuda-sweep-max-exceptions",
        metavar="N",
        type=int,
        default=5,
        help="stop the session once a worker has met N real GPU exceptions (default: 5)",
    )


def pytest_configure(config: pytest.Config) -> None:
    for line in (
        "cuda_fault(calls, **keys): run the test under this rule, which must fire.",
        "cuda_sweep(calls=None, **options): sweep the test, with or without --cuda-sweep.",
    ):
        config.addinivalue_line("markers", line)
    config.pluginmanager.register(Session(config), NAME)
    config.pluginmanager.register(RuleChecker())


class Session:
    """Under xdist, a worker's runs and sweeps the tests, and the controller's sums them up."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.sweeps_all = config.option.cuda_sweep or config.option.cuda_sweep_calls is not None
        self.names: dict[pytest.Item, str] = {}
        """The tests' ids as collected, before xdist adds a group."""
        self.path = _PATH
        self.environment: dict[str, str] = {}
        self.in_hand: pytest.Item | None = None
        """The test that this plugin runs, and not another."""
        self._is_worker = hasattr(config, "workerinput")
        # No properties: pytest 7 reads every attribute of a plugin, to find its fixtures.
        self._sweeper: Sweeper | None = None
        self._summary: Summary | None = None

    def _summing_up(self) -> "Summary":
        from ._plugin_summary import Summary

        self._summary = self._summary or Summary(self.config)
        return self._summary

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.names[item] = item.nodeid

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self) -> Iterator[None]:
        self.environment = dict(os.environ)
        option = self.config.option
        if option.collectonly or getattr(option, "setuponly", False):
            self.sweeps_all = False
        if self.sweeps_all and not self._is_worker:
            self._summing_up().check()
        yield
        if self._sweeper:
            self._sweeper.close()

    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        if not self.sweeps_all and not item.get_closest_marker("cuda_sweep"):
            return None
        from ._plugin_sweeper import Sweeper

        self._sweeper = self._sweeper or Sweeper(self)
        self.in_hand = item
        is_done = self._sweeper.run(item, nextitem)
        self.in_hand = None
        return is_done

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        outer, _running.current = _running.current, _running.Running(partial(self._again, item))
        with ExitStack() as during:
            during.callback(setattr, _running, "current", outer)
            if item.get_closest_marker("cuda_fault"):
                from ._plugin_items import around_body, marked_faults

                during.enter_context(around_body(item, partial(marked_faults, item)))
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Iterator[None]:
        """A plugin that forks a test, or tries it again, takes it past its sweep."""
        outcome: Any = yield
        if item is self.in_hand or outcome.excinfo:
            return
        report = outcome.get_result()
        if item.get_closest_marker("cuda_sweep") and report.when == "call" and report.passed:
            report.outcome, report.longrepr = "failed", f"the test cannot be swept: {_TAKEN}"
        elif self.sweeps_all and report.when == "teardown" and item in self.names:
            report.cuda_sweep = (self.names.pop(item), {"leftAlone": _TAKEN})

    def _again(self, item: pytest.Item, children: Any, awaited: _running.Awaited) -> object:
        from ._plugin_child import errand, spawn

        spawn(children, self, awaited)
        return errand(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._is_worker and (fate := vars(report).pop("cuda_sweep", None)):
            self._summing_up().tests.append(fate)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._summary:
            self._summary.end(session)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        option = self.config.option
        if self._summary:
            self._summary.show(terminalreporter)
        elif option.cuda_sweep_json or option.cuda_sweep_html or option.cuda_sweep_only:
            terminalreporter.line("No test was swept, so there is no report: add --cuda-sweep.")
