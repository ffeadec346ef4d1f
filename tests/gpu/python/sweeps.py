"""Sweeps that print their reports, to explain a failure."""

import inspect
from pathlib import Path

import pytest

import cufaultinj

MIB = 1 << 20


def passes(*arguments, **options):
    """Gives the verdicts."""
    report = cufaultinj.sweep(*arguments, **options)
    print(report)
    return {run.verdict for run in report.runs}


def finds(*arguments, **options):
    """Gives the findings."""
    with pytest.raises(cufaultinj.SweepFailed) as failure:
        cufaultinj.sweep(*arguments, **options)
    print(failure.value)
    assert failure.value.report.outcome == "failed"
    return failure.value.report.findings


def assert_leaks_at(body, text):
    """All that a sweep finds is a leak from the body's line that has this text."""
    lines, first = inspect.getsourcelines(body)
    (line,) = [number for number, line in enumerate(lines, first) if text in line]
    for finding in finds(body, "@alloc"):
        assert finding.verdict == "leaked"
        assert f"({Path(inspect.getfile(body)).name}:{line})" in finding.reason
