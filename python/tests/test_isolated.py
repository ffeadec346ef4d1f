"""`sweep(isolated=True)`, in each of the ways in which a child comes by the body."""

import subprocess
import sys
from pathlib import Path

import pytest
from sessions import Session, notes, write

BODY = """
import cufaultinj

def body():
    cuda.can_allocate() or os.abort()
    cuda.free(cuda.alloc(1))

def verdicts(body=body):
    with pytest.raises(cufaultinj.SweepFailed) as failed:
        cufaultinj.sweep(body, isolated=True)
    return [run.verdict for run in failed.value.report.runs]

EXPECTED = ["crashed", "reported"]
"""


def python(*arguments):
    ended = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=240
    )
    assert ended.returncode == 0, ended.stderr


def test_before_cuda_starts_a_script_is_forked():
    write(BODY + "note('ran'); assert verdicts(lambda: body()) == EXPECTED", "script.py")
    python("script.py")
    assert notes() == ["ran"]


@pytest.mark.parametrize("how", [["script.py"], ["-m", "script"]])
def test_afterwards_it_runs_again_as_far_as_the_sweep(how):
    source = """
import sys
assert sys.argv[1:] == ["argument"]
cuda.start()
first = cufaultinj.sweep(lambda: note("first") or cuda.free(cuda.alloc(1)))
assert first.outcome == "passed"
note("between")
assert verdicts() == EXPECTED
assert verdicts(lambda: body()) == EXPECTED
note("end")
"""
    write(BODY + source, "script.py")
    python(*how, "argument")
    assert notes()[notes().index("between") :] == 7 * ["between"] + ["end"]


def test_a_script_that_goes_another_way_is_inconclusive():
    source = """
cuda.start()
if not os.path.exists("notes"):
    note("ran")
    with pytest.raises(cufaultinj.SweepFailed, match="before it came to the sweep"):
        cufaultinj.sweep(body, isolated=True)
else:
    cufaultinj.sweep(cuda.can_allocate, isolated=True)
"""
    write(BODY + source, "script.py")
    python("script.py")


def test_the_child_does_not_sweep_another_body_from_the_same_line():
    source = """
cuda.start()
work = cuda.can_allocate if os.path.exists("notes") else body
note("ran")
with pytest.raises(cufaultinj.SweepFailed, match="of can_allocate, not to that in .* of body"):
    cufaultinj.sweep(work, isolated=True)
"""
    write(BODY + source, "script.py")
    python("script.py")


def test_without_a_script_it_forks_or_pickles_or_refuses():
    write(BODY, "module.py")
    cells = """
from module import *
import threading
threading.Thread(target=time.sleep, args=[999], daemon=True).start()
def own(): body()
assert verdicts(own) == EXPECTED
cuda.start()
assert verdicts() == EXPECTED
with pytest.raises(RuntimeError, match="cannot be isolated.*into a module"):
    verdicts(own)
"""
    python("-c", cells)


def test_a_test_runs_again_with_its_fixtures():
    source = """
@pytest.fixture
def memory():
    with cuda.buffer() as pointer:
        yield pointer

def test_other(): note("other")

def test_it(memory):
    assert verdicts(lambda: (cuda.upload(memory, b"1"), body())[1]) == EXPECTED
    note("end")
"""
    write(BODY + source)
    Session(status=0)
    assert notes() == ["other", "end"]
    assert len(list(Path("cufaultinj-reports").glob("*.json"))) == 1
