"""What a sweep does about a framework's cache. tests/gpu/python has the same on the real ones."""

import sys

import cuda
import fakes
import pytest
from fakes import SEGMENT
from test_sweep import failed, verdicts

import cufaultinj

only_torch = pytest.mark.parametrize("framework", ["torch"], indirect=True)


@pytest.fixture(params=["torch", "cupy"])
def framework(request, monkeypatch, tmp_path):
    fake = getattr(fakes, request.param)(tmp_path)
    monkeypatch.setitem(sys.modules, request.param, fake)
    return fake


def test_allocations_reach_the_driver_and_what_a_traceback_holds_is_no_leak(framework):
    def body():
        held = [framework.empty(SEGMENT)]
        held += [held, framework.empty(2 * SEGMENT)]

    body()
    runs = cufaultinj.sweep(body).runs
    assert [(run.burst, run.verdict) for run in runs] == [(1, "recovered"), (4, "reported")] * 2
    assert framework.pool.hooks == []


def test_a_block_that_each_run_replaces_is_no_leak_when_a_retry_has_made_it(framework):
    state = {}

    def body():
        state["latest"] = framework.empty(SEGMENT)

    assert verdicts(cufaultinj.sweep(body)) == {"recovered", "reported"}


def test_a_leak_inside_a_segment_is_named_by_its_line(framework):
    pending, state = [framework.empty(16)], {}

    def body():
        state["replaced"] = framework.empty(1024)
        pending.append(framework.empty(100))
        framework.empty(2 * SEGMENT)
        pending.pop()

    (finding,) = failed(body).findings
    (leak,) = finding.leaks
    assert (leak["bytes"], "live bytes" in leak["gauge"]) == (100, True)
    own = next(frame for frame in leak["stack"] if frame["file"] == __file__)
    assert own["line"] == body.__code__.co_firstlineno + 2
    site = f"({leak['stack'][0]['file'].rpartition('/')[2]}:{leak['stack'][0]['line']})"
    assert finding.reason.endswith(site)
    assert finding.cause.endswith(site)


def test_only_more_than_each_clean_run_keeps_is_a_leak(framework):
    kept = []

    def body(leaks):
        kept.append(framework.empty(100))
        kept.append(framework.empty(leaks))
        framework.empty(2 * SEGMENT)
        kept.pop()

    assert "only more is a leak" in str(cufaultinj.sweep(lambda: body(0)))
    assert [it.leaks[0]["bytes"] for it in failed(lambda: body(30)).findings] == [30]
    own = {"kept": lambda: len(kept)}
    assert "grows by 1" in failed(lambda: body(0), gauges=own).doubts[0]


@pytest.mark.parametrize("fills_first", [True, False])
def test_what_clean_runs_keep_neither_hides_a_leak_nor_gets_the_blame(framework, fills_first):
    kept, pending = [framework.empty(1)], []

    def body(leaks):
        kept.extend(framework.empty(100) for _ in range(fills_first))
        pending.append(framework.empty(leaks))
        framework.empty(2 * SEGMENT)
        pending.pop()
        kept.extend(framework.empty(100) for _ in range(not fills_first))

    assert verdicts(cufaultinj.sweep(lambda: body(0))) == {"recovered", "reported"}
    ((leak,),) = (it.leaks for it in failed(lambda: body(30)).findings)
    own = next(frame for frame in leak["stack"] if frame["file"] == __file__)
    assert (leak["bytes"], own["line"]) == (30, body.__code__.co_firstlineno + 2)


def test_a_fallback_that_the_next_run_replaces_is_no_leak(framework):
    plans, _segment = {}, framework.empty(1)

    def body():
        plans.clear()
        try:
            framework.empty(2 * SEGMENT)
        except MemoryError:
            plans["work area"] = framework.empty(100)

    assert verdicts(cufaultinj.sweep(body)) == {"recovered"}


def test_a_leak_beside_the_cache_is_still_found(framework):
    def body():
        pointer = cuda.alloc(300)
        framework.empty(SEGMENT)
        cuda.free(pointer)

    (finding,) = failed(body).findings
    assert [leak["bytes"] for leak in finding.leaks] == [300]


def test_a_block_on_allocations_says_when_a_cache_may_be_in_the_way(framework):
    framework.empty(SEGMENT)
    hint = r"empty_cache\(\)|free_all_blocks\(\)"
    with pytest.raises(AssertionError, match=hint), cufaultinj.fault("@alloc", name='a "b"'):
        framework.empty(SEGMENT)
    with pytest.raises(AssertionError, match=r"True\.$"), cufaultinj.fault("@copy"):
        pass


@only_torch
@pytest.mark.parametrize(("retry", "in_a_row"), [(1, 2), (2, 4)])
def test_each_of_two_retries_is_checked(framework, retry, in_a_row):
    def body():
        for attempt in range(retry + 1):
            try:
                framework.empty(SEGMENT)
            except MemoryError:
                continue
            return attempt == retry
        raise MemoryError

    report = failed(body)
    assert [(it.burst, it.verdict) for it in report.runs] == [(1, "recovered"), (4, "wrong")]
    assert f"{in_a_row} in a row" in str(report)
    assert not report.findings[0].flaky


@only_torch
def test_workspaces_are_dropped_unless_a_graph_may_use_them(framework):
    def body():
        framework.workspaces.append(framework.empty(SEGMENT))

    assert cufaultinj.sweep(body).runs
    assert framework.history == ["state", None]

    graph = framework.cuda.CUDAGraph()  # noqa: F841
    body()
    cufaultinj.sweep(lambda: framework.empty(SEGMENT) and None)
    assert len(framework.workspaces) == 1


def test_a_sweep_imports_no_framework_and_starts_no_cuda(script):
    script("""
        import pathlib, sys, cuda, cufaultinj, fakes
        sys.modules["cupy"] = fakes.cupy(pathlib.Path.cwd())
        try:
            cufaultinj.sweep(lambda: [1.5] * 100)
        except cufaultinj.SweepFailed as failure:
            assert "nothing was injected" in str(failure)
        assert not cuda.is_started()
        assert not {"torch", "numpy", "jax", "numba"} & set(sys.modules)
    """)
