"""What the plugin does with one test, in the session's process and in a child."""

import os
import unittest
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import pytest

from ._plugin_state import PREFIX, State
from ._rules import fault, scope
from ._sweep import check_types, settings

# Each option with whether it takes a value.
_NOT_REPEATED = {
    **{PREFIX + it: True for it in ("json", "html", "junit", "budget", "only")},
    **{"--junitxml": True, "--junit-xml": True, PREFIX + "resume": False, "--": False},
}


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


def marked_settings(item: pytest.Item) -> dict[str, Any]:
    """What the test's `cuda_sweep` marker sets, which holds in place of the session's options."""
    if not (marker := item.get_closest_marker("cuda_sweep")):
        return {}
    own = dict(marker.kwargs)
    if extra := {"name", "reports", "baseline"} & own.keys():
        raise ValueError(f"cuda_sweep takes no {extra.pop()}: the session has one report")
    if [it.name for it in item.own_markers].count("cuda_sweep") > 1:
        raise ValueError("it has several cuda_sweep markers; give one a list of calls")
    if len(marker.args) > 1:
        raise ValueError("cuda_sweep takes several calls as a list")
    calls = marker.args[0] if marker.args else own.pop("calls", None)
    check_types(own.pop("gauges", None), own.pop("allow", None))
    checked = settings(calls, own)
    if calls is None and "call" not in own:
        del checked["rule"]["call"]
    return checked


def repeating_arguments(item: pytest.Item, name: str, state: State) -> list[str]:
    """The session's own arguments, for this test alone and without those that write a report."""
    config, kept, is_value = item.config, [], False
    for word in map(os.fspath, config.invocation_params.args):
        option = word.partition("=")[0]
        if not (is_value or option in _NOT_REPEATED or word.startswith("@")):
            kept.append(word)
        is_value = _NOT_REPEATED.get(word, False)
    kept.reverse()
    for path in config.option.file_or_dir:
        if path in kept:
            kept.remove(path)
    kept.reverse()
    calls = config.option.cuda_sweep_calls
    wanted = ["--cuda-sweep" if calls is None else f"{PREFIX}calls={calls}"] * state.sweeps_all
    wanted += ["-n0"] * (state.worker is not None)
    file = os.path.relpath(item.path, config.invocation_params.dir)
    return [f"{file}::{name.partition('::')[2]}", *kept, *(it for it in wanted if it not in kept)]
