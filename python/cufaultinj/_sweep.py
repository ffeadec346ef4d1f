"""A sweep inside this process."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._loop import Gauges, Loop, Run
from ._native import request, step
from ._records import camel
from ._report import SweepFailed, SweepReport
from ._rules import Calls, spec, spelling
from ._thrown import Allowed

ALLOCATIONS = ("@alloc", "@hostAlloc")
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
    **options: object,
) -> SweepReport:
    """Calls the body once for each place from which it makes these calls, with that call failed.

    Raises SweepFailed unless the outcome is `passed`.

    calls: as in a rule; by default, device and pinned allocations.
    gauges: numbers that each run must bring back, by name.
    setup: makes fresh state for each run, without faults. The body gets it, unless it is None.
    allow: makes any other exception a finding.
    options: a rule's fault and filters; and name, baseline, rtol, timeout (in seconds),
        every_call, max_exceptions, expect, only and reports (a folder).
    """
    for given in (body, *([setup] if setup else []), *(gauges or {}).values()):
        if not callable(given):
            raise TypeError(f"expected a function to call in each run, not {given!r:.80}")

    def trial(run: Run) -> None:
        state = setup() if setup else None
        run.call(lambda: body() if state is None else body(state))

    name = request("scope")["label"] or getattr(body, "__qualname__", type(body).__name__)
    loop = Loop(trial, gauges, allow)
    report = plan(settings(calls, name, options), loop.make_runs)
    assert report, "only an optional sweep has no report"
    return passed(report, loop.clean_failure)


def settings(
    calls: Calls | None,
    name: str,
    options: Mapping[str, object],
    reproduce: Sequence[str] = ('cufaultinj.sweep(..., only="', '")'),
) -> dict[str, Any]:
    """What the library takes, from a sweep's own options and a rule's keys."""
    own = {camel(key): it for key, it in options.items() if key in _OPTIONS and it is not None}
    keys = {key: value for key, value in options.items() if key not in _OPTIONS}
    if isinstance(own.get("expect"), str):
        own["expect"] = [own["expect"]]
    return {
        "name": name,
        "rule": spec(ALLOCATIONS if calls is None and "call" not in keys else calls, keys),
        "reports": os.environ.get("CUFAULTINJ_REPORTS") or "cufaultinj-reports",
        "reproduce": reproduce,
        **own,
    }


def plan(settings: Mapping[str, object], make_runs: Callable[[], None]) -> SweepReport | None:
    """Makes a whole sweep. None if it is optional, and had nothing to do."""
    with spelling(_OPTIONS):
        step("begin", settings=settings)
    try:
        make_runs()
    except BaseException as error:
        step("end", why=f"the sweep was interrupted by {error!r:.300}")
        raise
    summary = step("end")
    return SweepReport(summary) if summary else None


def passed(report: SweepReport, cause: BaseException | None = None) -> SweepReport:
    if report.outcome != "passed":
        raise SweepFailed(report) from cause
    return report
