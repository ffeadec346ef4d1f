"""What the plugin does with one test, in the session's process and in a child."""

import unittest
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import pytest

from ._native import from_json
from ._rules import fault, scope
from ._sweep import check_types, settings


@contextmanager
def around_body(
    item: pytest.Item, around: Callable[[], AbstractContextManager[object]]
) -> Iterator[None]:
    """Puts a block around the test itself: inside its fixtures, `setUp` and `tearDown`."""

    def within(call: Callable[..., None]) -> Callable[..., None]:
        def called(*arguments: object) -> None:
            __tracebackhide__ = True
            with around():
                call(*arguments)

        return called

    def runtest(call: Callable[[], None] = item.runtest) -> None:
        __tracebackhide__ = True
        case: Any = getattr(item, "instance", None)
        if not isinstance(case, unittest.TestCase):
            return within(call)()
        with patch.object(case, "_callTestMethod", within(case._callTestMethod)):  # type: ignore[attr-defined]
            return call()

    with patch.object(item, "runtest", runtest):
        yield


@contextmanager
def marked_faults(item: pytest.Item) -> Iterator[None]:
    __tracebackhide__ = True
    with scope(item.name[:200]), ExitStack() as rules:
        for marker in item.iter_markers("cuda_fault"):
            rules.enter_context(fault(*marker.args, **marker.kwargs))
        yield


def cancel_timeout(item: pytest.Item) -> None:
    """pytest-timeout's limit is for one ordinary run. A sweep has its own."""
    if cancel := getattr(item.config.hook, "pytest_timeout_cancel_timer", None):
        cancel(item=item)


def sweep_settings(config: pytest.Config, marker: pytest.Mark | None = None) -> dict[str, Any]:
    """From the command line's options, and over those the marker's."""
    names = ("every_call", "timeout", "only", "max_exceptions")
    options = {name: config.getoption(f"cuda_sweep_{name}") for name in names}
    own = dict(marker.kwargs) if marker else {}
    if marker and len(marker.args) > 1:
        raise ValueError("cuda_sweep takes several calls as a list")
    calls = marker.args[0] if marker and marker.args else own.pop("calls", None)
    asked = config.option.cuda_sweep_calls
    if calls is None and "call" not in own and asked is not None:
        if asked.lstrip().startswith("{"):
            options |= from_json(asked)
        else:
            calls = [call.strip() for call in asked.split(",")]
    check_types(own.pop("gauges", None), own.pop("allow", None))
    return settings(calls, "", options | own)
