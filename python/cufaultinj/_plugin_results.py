"""Holds a test's result back until its sweep has been made, whichever plugin runs the test."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import pytest

_LOGGING = ("pytest_runtest_logstart", "pytest_runtest_logreport", "pytest_runtest_logfinish")


def skipped(path: object, line: int | None, why: str) -> dict[str, Any]:
    """The attributes of the report of a test whose sweep is lost."""
    text = f"it has passed without faults, but {why}"
    return {"outcome": "skipped", "longrepr": (str(path), (line or 0) + 1, text)}


class Result:
    """What a test's ordinary run has told pytest's logging hooks."""

    def __init__(self, item: pytest.Item) -> None:
        self.item = item
        self.reports: list[pytest.TestReport] = []
        self.has_passed = True
        """In every part, and at the first try."""
        self._calls: list[tuple[str, dict[str, Any]]] | None = []

    @property
    def call(self) -> pytest.TestReport | None:
        """The report of the test's body, which comes after those of its subtests."""
        return next((it for it in reversed(self.reports) if it.when == "call"), None)

    @property
    def is_whole(self) -> bool:
        return any(it.when == "teardown" for it in self.reports)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Passes everything on as soon as a part does not pass, since there is no sweep then."""
        session = self.item.session
        hooks = session.gethookproxy
        vars(session)["gethookproxy"] = lambda path: _Hooks(hooks(path), self)
        try:
            yield
        finally:
            del vars(session)["gethookproxy"]

    def log(self, hooks: Any, name: str, **arguments: Any) -> None:
        if self._calls is None:
            getattr(hooks, name)(**arguments)
            return
        self._calls.append((name, arguments))
        if report := arguments.get("report"):
            self.reports.append(report)
            is_part = type(report) is not pytest.TestReport and report.when == "call"
            if not (report.passed or (is_part and report.skipped)) or hasattr(report, "wasxfail"):
                self.has_passed = False
                self.release()

    def release(self) -> None:
        calls, self._calls = self._calls or [], None
        for name, arguments in calls:
            getattr(self.item.ihook, name)(**arguments)


class _Hooks:
    def __init__(self, hooks: Any, result: Result) -> None:
        self._hooks, self._result = hooks, result

    def __getattr__(self, name: str) -> Any:
        if name in _LOGGING:
            return partial(self._result.log, self._hooks, name)
        return getattr(self._hooks, name)


def _held_file(folder: str, worker: object) -> str:
    return os.path.join(folder, f"{worker}.held")


def note_held(folder: str, worker: object, item: pytest.Item) -> None:
    """In a worker of xdist, so that the controller can report the test if the worker is lost."""
    with open(_held_file(folder, worker), "a", encoding="utf-8") as file:
        file.write(json.dumps([item.nodeid, item.location]) + "\n")


def report_lost(folder: str, node: Any, reported: set[str]) -> None:
    """In the controller: gives a result to each test that this worker had held back."""
    path, hook = _held_file(folder, node.gateway.id), node.config.hook
    with suppress(FileNotFoundError), open(path, encoding="utf-8") as file:
        for name, location in map(json.loads, file):
            if name not in reported:
                outcome = skipped(location[0], location[1], "its worker was lost before its sweep")
                report = pytest.TestReport(name, tuple(location), {}, when="call", **outcome)
                vars(report)["node"] = node
                hook.pytest_runtest_logreport(report=report)
