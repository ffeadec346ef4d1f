"""Runs a test as always, and then sweeps it in a child if it is one to sweep."""

import faulthandler
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.runner import runtestprotocol

from . import _allocators
from ._children import START_SECONDS, Children
from ._frameworks import Frameworks
from ._native import request, step
from ._plugin_child import errand, spawn
from ._plugin_items import around_body, cancel_timeout, sweep_settings
from ._sweep import plan

if TYPE_CHECKING:
    from .pytest_plugin import Session

_HINT = "It collects the same tests, and runs only those that are swept."
_NOT_PASSED = "failed, skipped or expected to fail"
_OWN_FAULTS = "sets faults of its own"
_NO_CALLS = "makes none of the calls"


def _is_tried_again(item: pytest.Item) -> bool:
    has_plugin = any(map(item.config.pluginmanager.has_plugin, ("rerunfailures", "flaky")))
    is_asked = item.get_closest_marker("flaky") or item.config.getoption("reruns", None)
    return has_plugin and bool(is_asked)


class Sweeper:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._config = session.config
        self._config.pluginmanager.register(self)
        self._children = Children(_HINT)
        spawn(self._children, session)
        self._exceptions = 0
        self._has_failed_part = False
        # Why the running test is to be left alone, or what keeps it from being watched.
        self._excuse: str | Exception | None = None

    def close(self) -> None:
        self._children.close()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A subtest reports by itself."""
        self._has_failed_part |= report.failed

    def run(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """The test's reports wait for the sweep, which waits until its fixtures are gone.

        None leaves the test to a plugin that tries failed ones again.
        """
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        marker = item.get_closest_marker("cuda_sweep")
        self._has_failed_part, self._excuse = False, None
        if not isinstance(item, pytest.Function):
            self._excuse = "no test function"
        elif not marker:
            self._excuse = _NO_CALLS
        with around_body(item, self._watching) if self._excuse == _NO_CALLS else nullcontext():
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if any(it.failed for it in reports) and _is_tried_again(item):
            return None
        passed = [it for it in reports if it.passed and not hasattr(it, "wasxfail")]
        if len(passed) < 3 or self._has_failed_part:
            self._excuse = _NOT_PASSED
        fate = self._fate(item, marker, reports)
        if self._session.sweeps_all or "leftAlone" not in fate:
            # xdist passes on whatever a report has.
            vars(reports[-1])["cuda_sweep"] = (self._name(item), fate)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _name(self, item: pytest.Item) -> str:
        return self._session.names.get(item, item.nodeid)

    def _empty_caches(self) -> None:
        # A rule that a fixture has set would take these calls for the test's.
        if _allocators.started() and not request("rules"):
            Frameworks(empties_pools=True).release_memory()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            rule = sweep_settings(self._config)["rule"]
            if step("needsEmptyCaches", rule=rule):
                self._empty_caches()
            step("probe", rule=rule)
        except RuntimeError as refusal:
            self._excuse = refusal
        try:
            yield
        finally:
            if self._excuse == _NO_CALLS:
                has_calls = step("probed")
                self._excuse = None if has_calls else _NO_CALLS
                if step("hasOwnFaults"):
                    self._excuse = _OWN_FAULTS

    def _fate(
        self, item: pytest.Item, marker: pytest.Mark | None, reports: list[pytest.TestReport]
    ) -> dict[str, str]:
        """Also fails the report of the test's call, unless its sweep passes."""
        if isinstance(self._excuse, str):
            return {"leftAlone": self._excuse}
        call, started = reports[1], time.perf_counter()
        try:
            if self._excuse:
                raise self._excuse
            summary = self._sweep(item, marker, sum(report.duration for report in reports))
        except (TypeError, ValueError, RuntimeError, OSError) as refusal:
            call.outcome, call.longrepr = "failed", f"the test cannot be swept: {refusal}"
            return {"refused": call.longrepr}
        call.duration += time.perf_counter() - started
        if summary is None:
            return {"leftAlone": "makes the calls only in its first runs"}
        if summary["outcome"] != "passed":
            call.outcome, call.longrepr = "failed", summary["text"]
        return {"swept": summary["json"]}

    def _sweep(self, item: pytest.Item, marker: pytest.Mark | None, seconds: float) -> Any:
        """Gives the summary, unless there is nothing to sweep."""
        cancel_timeout(item)
        faulthandler.cancel_dump_traceback_later()
        # The child needs that memory.
        self._empty_caches()
        settings = self._settings(item, marker)
        settings |= self._children.settings(errand(item), START_SECONDS + 10 * seconds)
        was_used = self._children.has_child
        summary = self._plan(settings, item.session)
        if was_used and summary and summary["error"] and not item.session.shouldstop:
            # An earlier test may be to blame, so this one gets a child of its own.
            summary = self._plan(settings, item.session)
        return summary

    def _plan(self, settings: dict[str, Any], session: pytest.Session) -> Any:
        most = self._config.option.cuda_sweep_max_exceptions
        left = min(settings["maxExceptions"], max(1, most - self._exceptions))
        summary = plan(settings | {"maxExceptions": left}, self._children.supervise)
        self._exceptions += summary["exceptions"] if summary else 0
        if self._exceptions >= most:
            session.shouldstop = "the limit of real GPU exceptions is reached"
        return summary

    def _settings(self, item: pytest.Item, marker: pytest.Mark | None) -> dict[str, Any]:
        config, name = self._config, self._name(item)
        file = os.path.relpath(item.path, config.invocation_params.dir)
        again = ["pytest", f"{file}::{name.partition('::')[2]}"]
        if config.option.cuda_sweep_calls is not None:
            again.append(f"--cuda-sweep-calls={config.option.cuda_sweep_calls}")
        elif not marker:
            again.append("--cuda-sweep")
        if marker and (extra := {"name", "reports", "baseline"} & marker.kwargs.keys()):
            raise ValueError(f"cuda_sweep takes no {extra.pop()}: the session has one report")
        if [it.name for it in item.own_markers].count("cuda_sweep") > 1:
            raise ValueError("it has several cuda_sweep markers; give one a list of calls")
        baseline = config.option.cuda_sweep_baseline
        return sweep_settings(config, marker) | {
            "name": name,
            "id": os.path.join(config.rootpath, name),
            "baseline": baseline and config.invocation_params.dir / baseline,
            "reports": self._children.folder,
            "reproduce": (f"{shlex.join(again)} --cuda-sweep-only=", ""),
            "optional": not marker,
            "inSuite": True,
        }
