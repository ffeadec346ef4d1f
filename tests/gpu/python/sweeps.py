"""Sweeps that print their reports, to explain a failure."""

from pathlib import Path

import pytest

import cufaultinj

MIB = 1 << 20


def passes(*arguments, **options):
    """Gives the verdicts."""
    report = cufaultinj.sweep(*arguments, **{"isolated": False, **options})
    print(report)
    return {run.verdict for run in report.runs}


def finds(*arguments, **options):
    """Gives the findings."""
    with pytest.raises(cufaultinj.SweepFailed) as failure:
        cufaultinj.sweep(*arguments, **options)
    print(failure.value)
    assert failure.value.report.outcome == "failed"
    return failure.value.report.findings


def assert_leak_is_found(allocate, work, calls=None):
    """Sweeps a body that keeps what `allocate` gives if `work` raises, and gives the leaks.

    The sweep must find only leaks, and name the line of `allocate`, which must be a lambda.
    """
    pending, code = [], allocate.__code__

    def body():
        pending.append(allocate())
        work()
        pending.pop()

    findings = finds(body, calls)
    for finding in findings:
        assert finding.verdict == "leaked"
        assert f"({Path(code.co_filename).name}:{code.co_firstlineno})" in finding.reason
    return [leak for finding in findings for leak in finding.leaks]
