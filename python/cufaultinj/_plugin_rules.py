"""Fails a test or a fixture whose rule never fired or was refused, whatever it has caught."""

from collections.abc import Iterator
from typing import Any

import pytest

from ._owners import Owner


class RuleChecker:
    def __init__(self) -> None:
        self._passed = 0
        """How many tests have passed. One that fails or is skipped may not come to its fault."""
        self._failure: str | None = None
        """What is wrong with the rules of the test that has just run."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        owner, passed_before = Owner(), self._passed

        def check() -> None:
            __tracebackhide__ = True
            if (failure := _close(owner)) and self._passed > passed_before:
                raise AssertionError(f"the fixture {fixturedef.argname!r}: {failure}")

        # The first finalizer runs last, after the fixture's own tear-down.
        fixturedef.addfinalizer(check)
        with owner.running():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        owner = Owner()
        with owner.running():
            yield
        self._failure = _close(owner)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Iterator[None]:
        outcome: Any = yield
        if call.when != "call" or outcome.excinfo:
            return
        report, failure, self._failure = outcome.get_result(), self._failure, None
        if report.passed and failure:
            report.outcome, report.longrepr = "failed", failure
            vars(report).pop("wasxfail", None)
        self._passed += report.passed


def _close(owner: Owner) -> str | None:
    try:
        return owner.close()
    except RuntimeError as error:
        return str(error)
