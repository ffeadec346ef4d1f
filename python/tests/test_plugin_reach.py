"""Calls that come only at first use, and calls in the processes that a test starts."""

import shlex

import pytest
from sessions import Session, is_running, notes, write

RANKS = """
    import multiprocessing, signal

    def run(work):
        context = multiprocessing.get_context({how!r})
        queue = context.SimpleQueue()
        process = context.Process(target=work, args=(queue,))
        process.start()
        process.join()
        if process.exitcode:
            raise RuntimeError(f"the rank has ended with {{process.exitcode}}")
        return queue.get()

    def right(queue): queue.put(cuda.free(cuda.alloc(1)) or 42)
    def wrong(queue): queue.put(42 * cuda.can_allocate())
    def crashes(queue): queue.put(42) if cuda.can_allocate() else signal.raise_signal(11)
    def hangs(queue): queue.put(42) if cuda.can_allocate() else (note(os.getpid()), time.sleep(99))

    def leaks(queue):
        first = cuda.alloc(1)
        if cuda.can_allocate():
            cuda.free(first)
        queue.put(42)

    @pytest.mark.parametrize("work", [right, wrong, crashes, hangs, leaks])
    def test_it(work): assert run(work) == 42
"""


def test_what_only_the_first_use_reaches_is_tried_once_in_a_new_process():
    write("""
        import functools

        @functools.cache
        def poisoned(): return 42 * cuda.can_allocate()

        @functools.cache
        def right():
            try:
                return cuda.alloc(1)
            except cuda.Error:
                note("fault")
                raise

        @functools.cache
        def leaky():
            scratch = cuda.alloc(1)
            kept = cuda.alloc(2)
            cuda.free(scratch)
            return kept

        def test_poisoned(): cuda.can_allocate(); assert poisoned() == 42
        def test_leaky(): leaky()

        @pytest.mark.parametrize("n", range(3))
        def test_right(n): right(); cuda.free(cuda.alloc(1))
    """)
    session = Session("--cuda-sweep", status=1)
    assert session.verdicts == {
        "test_poisoned": [*3 * ["recovered"], "wrong"],
        "test_leaky": ["reported", "leaked"],
        "test_right[0]": ["reported", "reported"],
        "test_right[1]": ["reported"],
        "test_right[2]": ["reported"],
    }
    assert notes() == ["fault"]
    found = next(it for it in session.report["runs"] if it["verdict"] == "wrong")
    assert found["firstUse"]
    only = "cufaultinj-reports/pytest-only.json"
    again = Session(*shlex.split(found["reproduce"])[1:], status=1, report=only)
    assert again.verdicts == {"test_poisoned": ["wrong"]}


def test_a_first_use_leaks_if_the_next_try_makes_the_same_object_again():
    write("""
        import functools
        PARTS = {}

        @functools.cache
        def leaky():
            first = cuda.alloc(1)
            return first, cuda.alloc(2)

        def right():
            if "first" not in PARTS: PARTS["first"] = cuda.alloc(1)
            if "second" not in PARTS: PARTS["second"] = cuda.alloc(2)

        def test_leaky(): leaky()
        def test_right(): right()
    """)
    assert Session("--cuda-sweep", status=1).verdicts == {
        "test_leaky": ["reported", "leaked"],
        "test_right": ["reported", "reported"],
    }


def test_a_first_use_that_no_new_process_reaches_is_listed():
    write("""
        def test_it():
            if not os.path.exists("cache"):
                os.mkdir("cache")
                cuda.can_allocate()
            cuda.free(cuda.alloc(1))
    """)
    (untried,) = Session("--cuda-sweep", status=0).report["untried"]
    assert "only the ordinary run" in untried["why"]


def test_a_worker_that_outlives_its_test_spoils_no_other():
    write("""
        import functools, multiprocessing

        @functools.cache
        def pool(): return multiprocessing.get_context("spawn").Pool(1)
        def first(): cuda.free(cuda.alloc(1))
        def deep(n): return deep(n - 1) if n else first()
        def others(): [deep(n) for n in range(200)]

        def test_starts_it(): pool().apply(first)
        def test_uses_it(): pool().apply(others)

        def test_starts_another():
            with multiprocessing.get_context("spawn").Pool(1) as own:
                own.apply(first)
    """)
    assert Session("--cuda-sweep", status=0).verdicts["test_starts_another"] == ["reported"]


@pytest.mark.parametrize("how", ["spawn", "fork", "forkserver"])
def test_the_processes_that_a_test_starts_are_swept(how):
    write(RANKS.format(how=how))
    assert Session("--cuda-sweep", "--cuda-sweep-timeout=4", status=1).verdicts == {
        "test_it[right]": ["reported"],
        "test_it[wrong]": ["wrong"],
        "test_it[crashes]": ["crashed"],
        "test_it[hangs]": ["hung"],
        "test_it[leaks]": ["reported", "leaked"],
    }
    assert not any(map(is_running, notes()))


def test_a_process_of_a_fixture_or_with_faults_of_its_own_is_left_alone():
    write("""
        import subprocess, sys

        def python(source):
            subprocess.check_call([sys.executable, "-c", f"import cuda, cufaultinj; {source}"])

        @pytest.fixture
        def prepared(): python("assert cuda.can_allocate()")

        def test_fixture(prepared): pass
        def test_fixture_and_body(prepared): python("cuda.free(cuda.alloc(1))")
        def test_rule(): python("cufaultinj.set_rule('@alloc'); assert not cuda.can_allocate()")
        def test_sweep(): python("cufaultinj.sweep(lambda: cuda.free(cuda.alloc(1)))")
    """)
    session = Session("--cuda-sweep", status=0)
    assert session.verdicts == {"test_fixture_and_body": ["reported"]}
    assert session.fates["test_rule"] == "sets faults of its own"


def test_ranks_that_each_run_pytest_are_refused():
    write("def test_it(): note('ran'); cuda.can_allocate()")
    refused = Session("--cuda-sweep", status=4, RANK="0", WORLD_SIZE="2")
    assert "cufaultinj sweep --check true" in refused.output
    Session("--cuda-sweep", status=0, SLURM_PROCID="0", SLURM_NTASKS="8")
