"""Rules on `@poolAlloc`, with the stand-in pools. tests/gpu/pools has the same on the real ones."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pools
import pytest
from pools import POOLS, SEGMENT

import cufaultinj

COMMAND = Path(__file__).resolve().parents[2] / "target/release/cufaultinj"


def test_one_fault_reaches_the_caller_of_a_warm_pool(pool):
    _keeps_the_segment = pool.alloc(512)
    pool.alloc(1024)
    with cufaultinj.fault("@poolAlloc", times=1) as rule:
        with pytest.raises(MemoryError, match=r"allocate 1024\b"):
            pool.alloc(1024)
        assert pool.alloc(1024).ptr
    assert (rule.matched, rule.injected) == (2, 1)
    (event,) = cufaultinj.events()
    assert (event.call, event.bytes, event.code) == (pool.call, 1024, 2)


def test_a_rule_on_both_leaves_out_what_a_pool_asks_of_the_driver(pool):
    calls = ["@alloc", "@hostAlloc"]
    with (
        cufaultinj.set_rule([*calls, "@poolAlloc"], skip=9, may_not_fire=True) as both,
        cufaultinj.set_rule(calls, skip=9, may_not_fire=True) as driver,
    ):
        pool.alloc((7 + pool.kind) * SEGMENT)
    assert (both.matched, driver.matched) == (1, 1)


def test_filters_see_the_size_and_the_caller(pool):
    def chosen(size):
        pool.alloc(size)

    with cufaultinj.fault("@poolAlloc", min_bytes=2048, caller="chosen") as rule:
        pool.alloc(2048)
        chosen(1024)
        with pytest.raises(MemoryError):
            chosen(2048)
    assert rule.matched == 1


def test_the_device_comes_from_the_pools_own_arguments():
    xla, torch = POOLS["xla"](), POOLS["torch"]()
    with cufaultinj.fault("@poolAlloc", device=3):
        torch.alloc(512)
        with pytest.raises(MemoryError):
            xla.alloc(512)


def test_stacked_pools_are_one_match_and_fail_together():
    pool = pools.CuPyPool(upstream=POOLS["rmm-arena"]())
    with cufaultinj.fault("@poolAlloc", skip=1, times=1) as rule:
        pool.alloc(3 * SEGMENT)
        with pytest.raises(MemoryError):
            pool.alloc(3 * SEGMENT)
    assert (rule.matched, [event.call for event in cufaultinj.events()]) == (2, ["pool:cupy"])


def test_other_threads_get_their_memory_while_one_fails():
    pool, got = POOLS["torch"](), []
    other = threading.Thread(target=lambda: got.extend(pool.alloc(512) for _ in range(500)))
    with cufaultinj.fault("@poolAlloc", thread_id=threading.get_native_id()):
        other.start()
        for _ in range(50):
            with pytest.raises(MemoryError):
                pool.alloc(512)
        other.join()
    assert len(got) == 500


def test_a_delay_lets_the_allocation_succeed():
    with cufaultinj.fault("@poolAlloc", fault="delay", millis=1) as rule:
        assert POOLS["xla"]().alloc(512).ptr
    assert rule.injected == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"code": "cudaErrorInvalidValue"}, "none of these pools raises cudaErrorInvalidValue"),
        ({"fault": "stall"}, "can never apply"),
        ({"when": "after"}, "can never apply"),
    ],
)
def test_what_no_pool_can_do_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        cufaultinj.set_rule("@poolAlloc", **keys)


def test_a_rule_on_the_driver_that_a_pool_has_hidden_says_what_to_name():
    pool = POOLS["torch"]()
    pool.alloc(512)
    with pytest.raises(AssertionError, match="so name @poolAlloc"), cufaultinj.fault("@alloc"):
        pool.alloc(512)


def test_a_rule_reaches_a_pool_that_is_loaded_later(script):
    printed = script("""
        import cufaultinj, pools
        try:
            with cufaultinj.fault("@poolAlloc"):
                pass
        except AssertionError as idle:
            print(idle)
        cufaultinj.set_rule("@poolAlloc", times=1)
        try:
            pools.POOLS["rmm-arena"]().alloc(100)
        except MemoryError as error:
            print(error)
    """)
    assert "no pool that cufaultinj knows was loaded" in printed
    assert "out_of_memory: Maximum pool size exceeded (failed to allocate 100 bytes)" in printed


def test_a_rule_on_a_stripped_pool_is_refused(script):
    printed = script("""
        import cufaultinj, pools
        pools.Pool("", "stripped/libc10_cuda.so")
        try:
            cufaultinj.set_rule("@poolAlloc")
        except RuntimeError as refusal:
            print("refused:", refusal)
        with cufaultinj.fault("@poolAlloc", **{"except": "pool:torch"}):
            assert cufaultinj.should_fail("mine", 1)
    """)
    assert "pool:torch is loaded and out of reach" in printed.partition("refused:")[2]


def test_a_programs_own_pool_needs_no_driver(script):
    printed = script(
        """
        import cufaultinj
        with cufaultinj.fault("@poolAlloc", min_bytes=100, times=1):
            print([cufaultinj.should_fail("mine é", size) for size in (99, 100, 100)])
        (event,) = cufaultinj.events()
        print(event.call, ascii(event.pool), event.bytes, event.stack[0]["function"])

        def body():
            return cufaultinj.should_fail(pool="mine", bytes=8)
        try:
            cufaultinj.sweep(body, "@poolAlloc")
        except cufaultinj.SweepFailed as failure:
            print(failure.report.findings[0].cause)
        """,
        LD_LIBRARY_PATH="",
    )
    assert "[False, True, False]\npool:own 'mine \\xe9' 100 <listcomp>" in printed.replace(
        "<module>", "<listcomp>"
    )
    assert "wrong after a failure in body (script.py)" in printed


def test_an_unchanged_program_is_run_traced_and_replayed(tmp_path):
    (tmp_path / "program.py").write_text(
        "import pools\n"
        "pool = pools.POOLS['torch']()\n"
        "for size in 512, 1024, 1536:\n"
        "    try: pool.alloc(size)\n"
        "    except MemoryError as error: print(error)\n"
    )

    def command(*words):
        words = [COMMAND, *words, "--", sys.executable, "program.py"]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout

    config = {"eventsPath": "events.jsonl", "rules": [{"call": "@poolAlloc", "matches": [2]}]}
    (tmp_path / "faults.json").write_text(json.dumps(config))
    failure = "out of memory: tried to allocate 1024\n"
    assert command("run", "--config", "faults.json") == failure
    assert command("replay", "events.jsonl") == failure
    command("trace", "--json", "calls.json")
    traced = json.loads(Path("calls.json").read_text())["calls"]
    assert {"call": "pool:torch", "group": "@poolAlloc", "count": 3} in traced
