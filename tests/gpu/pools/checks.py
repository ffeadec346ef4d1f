"""What must hold for every pool."""

import json

import pytest
from sweeps import MIB, assert_leak_is_found

import cufaultinj

SIZE = 16 * MIB
"""No pool rounds this size up."""

SIZE_IN_WORDS = r"\b(16(\.0+)? ?MiB|16,?777,?216)"


def count(calls, body, **filters):
    """Gives the number of matches of a rule that never fires."""
    with cufaultinj.set_rule(calls, percent=0, **filters) as rule:
        body()
        return rule.matched


def assert_fails_once(call, allocate, error, message, reserved=None):
    """One fault must reach the caller of `allocate`, which takes SIZE bytes from a pool.

    `reserved` gives the number of bytes that the pool has from the driver.
    """
    # After this the pool has a free block, and so has no need of the driver.
    allocate()
    before = reserved and reserved()
    with cufaultinj.fault("@poolAlloc", times=1) as rule:
        with pytest.raises(error, match=message) as raised:
            allocate()
        print(raised.exconly()[:300])
        if reserved:
            assert reserved() <= before
        allocate()
    event = cufaultinj.events()[-1]
    assert (event.call, event.bytes) == (call, SIZE)
    assert (rule.injected, rule.matched) == (1, 2)


def assert_tiny_leak_is_found(call, allocate, work, calls=None):
    """`allocate` is a lambda that takes at most 512 bytes from the pool."""
    leaks = assert_leak_is_found(allocate, work, calls)
    for leak in leaks:
        assert (leak["call"], leak["objects"], leak.get("gauge")) == (call, 1, None)
        assert 0 < leak["bytes"] <= 512
    assert leaks


def assert_passes(body, call, **options):
    """A default sweep must pass, and its faults in the pool must reach the body. Gives the JSON."""
    report = cufaultinj.sweep(body, **options)
    print(report)
    assert "reported" in {run.verdict for run in report.runs if (run.call, run.burst) == (call, 1)}
    return json.loads(report.to_json())
