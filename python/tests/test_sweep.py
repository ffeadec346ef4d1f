import gc
import html
import json
import pickle
import random
import re
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuda
import pytest

import cufaultinj


def failed(*arguments, **options):
    with pytest.raises(cufaultinj.SweepFailed) as failure:
        cufaultinj.sweep(*arguments, **options)
    return failure.value.report


def verdicts(report):
    return {run.verdict for run in report.runs}


def round_trip():
    with cuda.buffer() as pointer:
        cuda.upload(pointer, b"data")
        return cuda.download(pointer, 4)


def falls_back():
    return 1 if cuda.can_allocate() else 2


def test_errors_that_are_passed_on_are_reported():
    report = cufaultinj.sweep(round_trip, ["@alloc", "@copy"])
    assert report.outcome == "passed"
    assert [run.verdict for run in report.runs] == ["reported"] * 3
    assert report.runs[0].reason == "the body threw cuda.Error: CUDA error 2"
    assert "in round_trip" in report.runs[0].output
    assert report.to_json() == report.json_file.read_text()
    assert json.loads(report.to_json())["command"] == "round_trip"
    assert cufaultinj.rules() == []


def test_a_retry_recovers_until_a_burst_outlasts_it():
    def body():
        assert cuda.can_allocate() or round_trip()

    runs = cufaultinj.sweep(body).runs
    assert [(run.burst, run.verdict) for run in runs] == [(1, "recovered"), (4, "reported")]


def test_another_value_is_wrong_and_a_baseline_or_only_narrows_it_down(tmp_path):
    report = failed(falls_back)
    (finding,) = report.findings
    assert finding.verdict == "wrong"
    assert (finding.difference["expected"], finding.difference["got"]) == ("value = 1", "value = 2")
    assert "value = 2" in str(pickle.loads(pickle.dumps(cufaultinj.SweepFailed(report))))

    only = re.fullmatch(r'cufaultinj.sweep\(..., only="(.*)"\)', finding.reproduce)[1]
    assert verdicts(failed(falls_back, only=only)) == {"wrong"}
    (tmp_path / "known.json").write_text(report.to_json())
    assert cufaultinj.sweep(falls_back, baseline=tmp_path / "known.json").runs[0].known


def test_a_failed_assertion_is_wrong_also_as_a_cause_or_from_pytest():
    def plain():
        assert cuda.can_allocate()

    def wrapped():
        if not cuda.can_allocate():
            raise OSError from AssertionError()

    for body in (plain, wrapped, lambda: cuda.can_allocate() or pytest.fail("no")):
        assert verdicts(failed(body)) == {"wrong"}


def test_a_leak_and_a_gauge():
    def leaks():
        first = cuda.alloc(1024)
        cuda.free(cuda.alloc(4096))
        cuda.free(first)

    (finding,) = failed(leaks, min_bytes=4096).findings
    assert (finding.verdict, finding.leaks[0]["bytes"]) == ("leaked", 1024)

    held = []

    def holds():
        held.append(1)
        round_trip()
        held.pop()

    (finding,) = failed(holds, gauges={"held": held.__len__}).findings
    assert finding.reason == 'it still holds 1 more on the gauge "held"'


def test_a_set_up_that_makes_a_new_pool_hides_no_leak():
    pool = []

    def body():
        pool.append(64)
        cuda.free(cuda.alloc(1))
        pool.pop()

    report = failed(body, setup=pool.clear, gauges={"pool": lambda: sum(pool)})
    assert verdicts(report) == {"leaked"}


def test_a_set_up_that_resets_the_device_hides_no_leak(script):
    printed = script("""
        import cuda, cufaultinj

        def reset():
            cuda.start()
            cuda.check(cuda.driver.cuDevicePrimaryCtxReset_v2(0))
            cuda.check(cuda.driver.cuCtxSetCurrent(None))

        def body():
            first = cuda.alloc(1)
            cuda.free(cuda.alloc(2))
            cuda.free(first)

        try:
            cufaultinj.sweep(body, setup=reset)
        except cufaultinj.SweepFailed as failure:
            print([run.verdict for run in failure.report.runs])
    """)
    assert "['reported', 'leaked']" in printed


def test_what_only_a_traceback_or_a_cycle_holds_is_no_leak():
    class Buffer:
        def __init__(self):
            self.pointer, self.myself = cuda.alloc(256), self

        def __del__(self):
            if hasattr(self, "pointer"):
                cuda.free(self.pointer)

    def body():
        held = Buffer()  # noqa: F841
        return round_trip()

    assert verdicts(cufaultinj.sweep(body, "@copy")) == {"reported"}
    assert gc.get_freeze_count() < 1000


def test_setup_gives_fresh_state_without_faults():
    def setup():
        round_trip()
        return []

    def step_with_retry(state):
        state.append("step")
        if not cuda.can_allocate():
            state.append("step")
        return state

    (run,) = failed(step_with_retry, setup=setup).runs
    assert (run.verdict, run.difference["got"]) == ("wrong", "value.1 = 'step'")


def test_a_value_is_read_without_faults_and_a_generator_runs_with_them():
    class Lazy:
        __slots__ = ()

        def __repr__(self):
            return repr(round_trip())

    def body():
        yield Lazy()
        yield falls_back()

    assert [run.verdict for run in failed(body).runs] == ["wrong"]


def test_each_run_draws_the_same_random_numbers():
    report = cufaultinj.sweep(lambda: (cuda.can_allocate(), random.random())[1])
    assert verdicts(report) == {"recovered"}


def test_lasting_damage_stops_the_sweep():
    broken = []

    def body():
        if broken:
            raise OSError
        broken.append(1)
        round_trip()
        broken.pop()

    assert verdicts(failed(body)) == {"damaged"}


def test_allow_and_expect_make_findings_of_reported_runs():
    cufaultinj.sweep(round_trip, allow=cuda.Error)
    assert failed(round_trip, allow=(MemoryError, KeyError)).findings
    assert failed(round_trip, expect="recovered").findings


def test_a_hang_is_interrupted():
    report = failed(lambda: cuda.can_allocate() or threading.Event().wait(), timeout=1)
    assert verdicts(report) == {"hung"}


def test_a_sweep_runs_on_any_thread():
    with ThreadPoolExecutor() as pool:
        assert verdicts(pool.submit(failed, falls_back).result()) == {"wrong"}


def test_a_body_that_fails_by_itself_or_calls_nothing_does_not_pass():
    with pytest.raises(cufaultinj.SweepFailed, match="fails without any fault") as failure:
        cufaultinj.sweep(lambda: 1 / 0)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert "nothing was injected" in failed(lambda: 1).doubts[0]
    with pytest.raises(pytest.skip.Exception):
        cufaultinj.sweep(pytest.skip)


def test_an_interrupt_ends_the_sweep_and_its_fault():
    def body():
        if not cuda.can_allocate():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cufaultinj.sweep(body, fault="sticky", code=214)
    (report,) = Path("cufaultinj-reports").glob("*.json")
    assert "KeyboardInterrupt" in json.loads(report.read_text())["doubts"][0]
    cufaultinj.sweep(round_trip)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after_millis": 1}, 'take "after_millis" out'),
        ({"rtol": 2}, "give an rtol"),
        ({"timeuot": 2}, 'unknown key "timeuot"'),
        ({"baseline": "missing.json"}, "the baseline missing.json"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cufaultinj.sweep(round_trip, **options)


def test_a_sweep_is_refused_under_a_rule_or_with_a_value_for_a_body():
    with pytest.raises(TypeError, match="expected a function"):
        cufaultinj.sweep(round_trip())
    with cufaultinj.set_rule("@free"), pytest.raises(RuntimeError, match="is in force"):
        cufaultinj.sweep(round_trip)


def test_a_notebook_gets_the_page_in_a_frame_with_text_as_text():
    shown = failed(falls_back, name='"><script>alert(1)</script>')._repr_html_()
    page = re.fullmatch(
        r'<iframe [^<>]*sandbox="allow-scripts"[^<>]*srcdoc="([^"<]*)"></iframe>', shown
    )
    assert "&lt;script&gt;alert(1)" in html.unescape(page[1])


def test_a_real_exception_that_the_body_never_waits_for_is_collected(script):
    printed = script("""
        import cuda, cufaultinj

        def body():
            pointer = cuda.alloc(256)
            cuda.driver.cuMemsetD8Async(cuda.c_uint64(pointer), 0, cuda.c_size_t(1), None)

        print(cufaultinj.sweep(body, "cuMemsetD8Async", fault="trap").runs)
    """)
    assert (
        "<reported at cuMemsetD8Async: the body threw RuntimeError: waiting for the GPU" in printed
    )


@pytest.mark.parametrize("leave", ["sys.exit(3)", "return", "raise OSError"])
def test_a_child_that_the_body_forks_does_not_go_on_with_the_sweep(script, leave):
    printed = script(f"""
        import os, sys, cuda, cufaultinj

        def body():
            if not (child := os.fork()):
                {leave}
            cuda.free(cuda.alloc(256))
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        print("outcome:", cufaultinj.sweep(body).outcome)
    """)
    assert printed.count("outcome: passed") == 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_assertion_that_ends_a_thread_counts():
    def check():
        assert cuda.can_allocate()

    def body(work):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()

    hook = threading.excepthook
    assert verdicts(failed(lambda: body(check))) == {"wrong"}
    assert verdicts(cufaultinj.sweep(lambda: body(round_trip))) == {"recovered"}
    assert threading.excepthook is hook


def test_a_reason_has_a_message_that_begins_on_its_second_line():
    def body():
        if not cuda.can_allocate():
            raise AssertionError("\nArrays are not equal\n\nMismatched elements: 3")

    (run,) = failed(body).runs
    assert run.reason == "the body threw AssertionError: Arrays are not equal"


def test_an_assertion_behind_a_caught_error_counts():
    def body():
        error = None
        try:
            assert cuda.can_allocate()
        except AssertionError as cause:
            error = RuntimeError("the worker has failed")
            error.__cause__ = cause
        assert error is None

    assert verdicts(failed(body)) == {"wrong"}


def test_arrays_that_differ_are_wrong_though_the_message_has_a_traceback():
    numpy = pytest.importorskip("numpy")

    def body():
        result, log = 1, ""
        try:
            cuda.free(cuda.alloc(1))
        except cuda.Error:
            result, log = 0, traceback.format_exc()
        numpy.testing.assert_allclose([result], [1], err_msg=log)

    assert verdicts(failed(body)) == {"wrong"}
