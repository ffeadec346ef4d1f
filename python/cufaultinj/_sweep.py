"""A sweep of one function."""

import os
import sys
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from . import _running
from ._loop import Gauges, Loop, Run
from ._native import request, step, to_json
from ._records import camel
from ._report import SweepFailed, SweepReport
from ._rules import Calls, spec, spelling
from ._thrown import Allowed

ALLOCATIONS = ("@alloc", "@hostAlloc", "@poolAlloc")
_REPRODUCE = ('cufaultinj.sweep(..., only="', '")')
_OPTIONS = (
    "name",
    "baseline",
    "rtol",
    "timeout",
    "every_call",
    "max_exceptions",
    "expect",
    "only",
    "reports",
)


def sweep(
    body: Callable[..., object],
    calls: Calls | None = None,
    *,
    gauges: Gauges | None = None,
    setup: Callable[[], object] | None = None,
    allow: Allowed | None = None,
    isolated: bool | None = None,
    **options: object,
) -> SweepReport:
    """Calls the body once for each place from which it makes these calls, with that call failed.

    Raises SweepFailed unless the outcome is `passed`.

    calls: as in a rule; by default, the allocations of the driver and of every pool.
    gauges: numbers that each run must bring back, by name.
    setup: makes fresh state for each run, without faults. The body gets it, unless it is None.
    allow: makes any other exception a finding.
    isolated: makes the runs in a child process, so that a crash or a hang ends only that. By
        default a sweep is isolated if it can hang the GPU, as one of launches can.
    options: a rule's fault and filters; and name, baseline, rtol, timeout (in seconds),
        every_call, max_exceptions, expect, only and reports (a folder).
    """
    check_types(gauges, allow, body, *([setup] if setup else []))
    function = getattr(body, "__qualname__", type(body).__name__)
    name = request("scope")["label"] or function
    make_loop = partial(Loop, partial(_trial, body, setup), gauges, allow)
    asked: dict[str, Any] = {"name": name, "reports": reports_folder(), "reproduce": _REPRODUCE}
    asked |= settings(calls, options)
    running, frame = _running.current, sys._getframe(1)
    caller = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno} of {function}"
    loop = make_loop()
    if isolated is None:
        with spelling(_OPTIONS):
            isolated = step("canHangGpu", rule=asked["rule"])
    running.sweeps.append(None)
    if isolated or running.awaited:
        from . import _isolated

        summary = _isolated.sweep(make_loop, asked, caller, plan)
    else:
        summary = plan(asked, loop.make_runs)
    running.sweeps[-1] = zlib.compress(to_json(summary).encode())
    if summary["outcome"] != "passed":
        raise SweepFailed(SweepReport(summary)) from loop.clean_failure
    return SweepReport(summary)


def check_types(gauges: object, allow: object, *functions: object) -> None:
    """Of what the library never sees, and only a run would use."""
    if not isinstance(gauges := gauges or {}, Mapping):
        raise TypeError(f"gauges takes a dict of names and functions, not {gauges!r:.80}")
    for given in (*functions, *gauges.values()):
        if not callable(given):
            raise TypeError(f"expected a function to call in each run, not {given!r:.80}")
    try:
        isinstance(None, () if allow is None else allow)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"allow takes a class or a tuple of them, not {allow!r:.80}") from None


def _trial(body: Callable[..., object], setup: Callable[[], object] | None, run: Run) -> None:
    state = setup() if setup else None
    run.call(lambda: body() if state is None else body(state))


def reports_folder() -> str:
    return os.environ.get("CUFAULTINJ_REPORTS") or "cufaultinj-reports"


def settings(calls: Calls | None, options: Mapping[str, object]) -> dict[str, Any]:
    """What the library takes, from a sweep's own options and a rule's keys."""
    own = {camel(key): it for key, it in options.items() if key in _OPTIONS and it is not None}
    keys = {key: value for key, value in options.items() if key not in _OPTIONS}
    if isinstance(own.get("expect"), str):
        own["expect"] = [own["expect"]]
    return {
        "rule": spec(ALLOCATIONS if calls is None and "call" not in keys else calls, keys),
        **own,
    }


def plan(settings: Mapping[str, object], make_runs: Callable[[], None]) -> Any:
    """Makes a whole sweep, and gives its summary. None in a suite, whose session keeps that."""
    with spelling(_OPTIONS):
        step("begin", settings=settings)
    try:
        make_runs()
    except BaseException as error:
        step("end", why=f"the sweep was interrupted by {error!r:.300}")
        raise
    return step("end")
