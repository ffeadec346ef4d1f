"""What a sweep makes of the exception that ends a run."""

import enum
import subprocess
import sys
import threading
import types  # noqa: F401

import cuda
import pytest
from sessions import Session, write

import cufaultinj

Status = enum.IntEnum("Status", {"cudaSuccess": 0, "cudaErrorMemoryAllocation": 2})


def attempt():
    try:
        cuda.free(cuda.alloc(1))
    except cuda.Error as error:
        return error


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def throw(error, cause=None):
    if error:
        raise error from cause


def run_of(source, **options):
    """Sweeps lines that pytest has not rewritten."""
    try:
        return cufaultinj.sweep(lambda: exec(source, dict(globals())), **options).runs[0]
    except cufaultinj.SweepFailed as failure:
        return failure.report.runs[0]


STATE = "e = attempt(); t = types.SimpleNamespace(error=e, steps=int(bool(e))); d = vars(t)\n"
ASSERTIONS = {
    "assert e is None": "reported",
    "assert t.error is None": "reported",
    "assert d['error'] is None": "reported",
    "errors = [e] * t.steps; assert not errors": "reported",
    "errors = [e] * t.steps; assert len(errors) == 0": "reported",
    "assert not t.steps, f'failed: {e}'": "reported",
    "status = Status(2 * t.steps); assert status == Status.cudaSuccess": "reported",
    "assert 2 * t.steps == 0": "wrong",
    "assert t.steps == 0": "wrong",
    "assert d['steps'] == 0": "wrong",
    "assert e is None or t.steps == 0": "wrong",
    "assert t.steps == 0, f'after {e}'": "wrong",
    "assert not t.steps, 'not rolled back after out of memory'": "wrong",
}


@pytest.mark.parametrize(("source", "verdict"), ASSERTIONS.items())
def test_a_plain_assertion_is_judged_by_its_objects(source, verdict):
    assert run_of(STATE + source).verdict == verdict


def test_so_is_one_that_pytest_has_rewritten():
    tests = [f"def test_{n}():\n    {STATE}    {it}\n" for n, it in enumerate(ASSERTIONS)]
    write("from test_thrown import Status, attempt, types\n" + "".join(tests))
    verdicts = Session("--cuda-sweep", status=1).verdicts
    assert [verdicts[f"test_{n}"] for n in range(len(tests))] == [
        [it] for it in ASSERTIONS.values()
    ]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("attempt() and fallbak()", "crashed"),
        ("in_thread(lambda: attempt() and fallbak())", "crashed"),
        ("throw((e := attempt()) and KeyError(), e)", "reported"),
        ("r = []; in_thread(lambda: r.append(throw(attempt()))); r[0]", "reported"),
        ("try: attempt() and bak()\nexcept Exception as e: raise OSError(f'a: {e}')", "crashed"),
        ("attempt() and sys.exit(0)", "wrong"),
        ("attempt() and sys.exit(1)", "reported"),
    ],
)
def test_a_programming_error_is_a_crash_unless_it_follows_from_the_error(source, verdict):
    assert run_of(source).verdict == verdict


def test_allow_alone_decides_and_the_summary_shows_what_passed():
    report = cufaultinj.sweep(lambda: attempt() and {}[0], allow=KeyError)
    assert "1 run ended in KeyError" in str(report)
    assert run_of("attempt() and {}[0]").cause == "KeyError in <string>:1"


@pytest.mark.parametrize("leave", ["os._exit(0)", "ctypes.CDLL(None).exit(0)"])
def test_a_process_that_exits_in_a_sweep_does_not_give_0(leave):
    script = f"import ctypes, cuda, cufaultinj, os; cufaultinj.sweep(lambda: %s or {leave})"
    for body, status in (("cuda.can_allocate()", 1), ("cuda.can_allocate() * 0 + 1", 0)):
        assert subprocess.run([sys.executable, "-c", script % body]).returncode == status


def test_a_sweep_that_can_hang_the_gpu_is_isolated():
    script = """import cuda, cufaultinj, os
def body(parent=os.getpid()):
    assert os.getpid() != parent
    cuda.free(cuda.alloc(1))
cufaultinj.sweep(body, %r)"""
    for calls, status in ((["@alloc", "@launch"], 0), (["@alloc"], 1)):
        assert subprocess.run([sys.executable, "-c", script % calls]).returncode == status
