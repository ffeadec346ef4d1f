"""Sweeps of the stand-in pools. tests/gpu/pools has the same on the real ones."""

import json
import subprocess
import sys
from pathlib import Path

import cuda
import pools
import pytest
from pools import POOLS, SEGMENT
from test_pool_rules import COMMAND
from test_sweep import failed, verdicts

import cufaultinj


@pytest.fixture
def torch():
    return POOLS["torch"]()


def line_of(leak):
    return next(frame["line"] for frame in leak["stack"] if frame.get("file") == __file__)


def test_each_allocation_is_failed_once_and_what_a_traceback_holds_is_no_leak(pool):
    def body():
        held = [pool.alloc(512)]
        held += [held, pool.alloc(2 * SEGMENT)]

    runs = cufaultinj.sweep(body).runs
    assert [(run.call, run.verdict) for run in runs] == [(pool.call, "reported")] * 2


@pytest.mark.parametrize("calls", [None, "@copy"])
def test_a_small_leak_is_named_by_its_line_whichever_call_fails(pool, calls):
    pending, state = [], {}

    def body():
        state["replaced"] = pool.alloc(1024)
        pending.append(pool.alloc(256))
        with cuda.buffer() as pointer:
            cuda.upload(pointer, b"data")
        pending.pop()

    (finding,) = failed(body, calls).findings
    (leak,) = finding.leaks
    assert (leak["call"], leak["bytes"]) == (pool.call, 256)
    assert line_of(leak) == body.__code__.co_firstlineno + 2


def test_bursts_follow_where_the_program_gets_over_a_failure(torch):
    def body():
        for attempt in range(5):
            try:
                torch.alloc(512)
            except MemoryError:
                continue
            return attempt == 4
        raise MemoryError

    runs = failed(body).runs
    assert [(it.burst, it.verdict) for it in runs] == [(1, "recovered"), (4, "wrong")]


def test_what_clean_runs_keep_neither_hides_a_leak_nor_gets_the_blame(torch):
    kept, pending = [], []

    def body():
        kept.append(torch.alloc(100))
        pending.append(torch.alloc(30))
        torch.alloc(SEGMENT)
        pending.pop()

    ((leak,),) = (it.leaks for it in failed(body).findings)
    assert (leak["bytes"], line_of(leak)) == (30, body.__code__.co_firstlineno + 2)
    assert "grows by 1" in failed(body, gauges={"kept": lambda: len(kept)}).doubts[0]


def test_a_fallback_that_the_next_run_replaces_is_no_leak(torch):
    plans = {}

    def body():
        plans.clear()
        try:
            plans["work area"] = torch.alloc(SEGMENT)
        except MemoryError:
            plans["work area"] = torch.alloc(100)

    assert verdicts(cufaultinj.sweep(body)) == {"recovered", "reported"}


def test_a_leak_of_the_drivers_memory_beside_a_pool_is_still_found(torch):
    def body():
        pointer = cuda.alloc(300)
        torch.alloc(512)
        cuda.free(pointer)

    (finding,) = failed(body).findings
    assert [(leak["call"], leak["bytes"]) for leak in finding.leaks] == [("cuMemAlloc_v2", 300)]


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_only_a_sweep_of_the_driver_empties_caches_and_it_says_what_it_missed(script, name):
    script(f"""
        import sys, cufaultinj, pools
        framework = sys.modules["{name}"] = pools.{name}()

        def body():
            first, second, third = (framework.empty(512) for _ in range(3))

        report = cufaultinj.sweep(body, "@alloc")
        assert {{run.call for run in report.runs}} == {{"cuMemAlloc_v2"}}, report
        assert "Pools served 2 allocations without the driver" in str(report), report

        report = cufaultinj.sweep(body, fault="delay", millis=1)
        with cufaultinj.set_rule("@alloc", may_not_fire=True) as rule:
            body()
        assert rule.matched == 0 and "Pools served" not in str(report)
    """)


def test_workspaces_are_dropped_for_a_sweep_of_the_driver_unless_a_graph_may_use_them(monkeypatch):
    torch = pools.torch()
    monkeypatch.setitem(sys.modules, "torch", torch)

    def body():
        torch.workspaces.append(torch.empty(512))
        cuda.can_allocate()

    assert cufaultinj.sweep(body, "@alloc").runs
    assert not torch.workspaces

    graph = torch.cuda.CUDAGraph()  # noqa: F841
    body()
    cufaultinj.sweep(lambda: cuda.free(cuda.alloc(8)), "@alloc")
    assert len(torch.workspaces) == 1


def test_a_sweep_cannot_pass_over_a_pool_that_is_out_of_reach(script):
    printed = script("""
        import cuda, cufaultinj, pools
        pool = pools.Pool("", "stripped/libc10_cuda.so")

        def body():
            pool.alloc(512)
            cuda.free(cuda.alloc(8))

        try:
            cufaultinj.sweep(body)
        except cufaultinj.SweepFailed as failure:
            print(failure.report.outcome, *failure.report.doubts)
        print(cufaultinj.sweep(body, ["@alloc", "@hostAlloc"]))
    """)
    assert "inconclusive pool:torch is loaded and out of reach" in printed
    assert "name the calls @alloc,@hostAlloc" in printed
    assert "Leaks inside it are not seen" in printed


@pytest.mark.parametrize(
    ("file", "outcome"), [("libc10_cuda.so", "failed"), ("stripped/libc10_cuda.so", "inconclusive")]
)
def test_the_command_sweeps_an_unchanged_program_at_its_pool(tmp_path, file, outcome):
    (tmp_path / "program.py").write_text(
        f"import pools\npool = pools.Pool('', '{file}')\nwarm = pool.alloc(512)\n"
        "try: print(bool(pool.alloc(512)))\nexcept MemoryError: print(False)\n"
    )
    words = ["sweep", "--json", "sweep.json", "--", sys.executable, "program.py"]
    subprocess.run([COMMAND, *words])
    report = json.loads(Path("sweep.json").read_text())
    assert report["outcome"] == outcome
    allocations = {run["call"] for run in report["runs"]} & {"cuMemAlloc_v2", "pool:torch"}
    assert allocations == {"pool:torch" if outcome == "failed" else "cuMemAlloc_v2"}


def test_a_baseline_from_the_driver_knows_its_bug_at_the_pool_and_no_other(script):
    script("""
        import pathlib, sys, cufaultinj, pools
        from test_sweep import failed
        torch = sys.modules["torch"] = pools.torch()

        def known():
            try:
                return bool(torch.empty(512))
            except MemoryError:
                return False

        def new():
            try:
                return known() and bool(torch.empty(512))
            except MemoryError:
                return False

        pathlib.Path("known.json").write_text(failed(known, "@alloc").to_json())
        assert [run.known for run in cufaultinj.sweep(known, baseline="known.json").runs] == [True]
        assert [run.known for run in failed(new, baseline="known.json").runs] == [True, False]
    """)


def test_a_sweep_imports_no_framework_and_starts_no_cuda(script):
    script("""
        import sys, types, cuda, cufaultinj
        sys.modules["cupy"] = types.SimpleNamespace(get_default_pinned_memory_pool=None)
        try:
            cufaultinj.sweep(lambda: [1.5] * 100, "@alloc")
        except cufaultinj.SweepFailed as failure:
            assert "nothing was injected" in str(failure)
        assert not cuda.is_started()
        assert not {"torch", "numpy", "jax", "numba"} & set(sys.modules)
    """)
