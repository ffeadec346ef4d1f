"""The process in which a session's sweeps make their runs."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from sessions import Session, command, environment, is_running, notes, wait_until, write


@pytest.mark.parametrize(
    ("at_import", "imports"),
    [
        ("pass", 2),
        ("cuda.start()", 4),
        (
            "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
            4,
        ),
        ("READ = open(__file__)", 2),
        ("WRITTEN = open('shared', 'w')", 4),
    ],
)
def test_one_child_serves_until_it_is_lost_and_is_forked_if_that_is_safe(at_import, imports):
    write(f"""
        note("imported")
        {at_import}

        @pytest.fixture(scope="module", autouse=True)
        def shared():
            note("made")

        @pytest.mark.parametrize("n", range(3))
        def test_before(n): cuda.can_allocate()
        def test_crashes(): time.sleep(0.1); cuda.can_allocate() or os.abort()
        def test_after(): time.sleep(0.1); cuda.can_allocate()
    """)
    assert Session("--cuda-sweep", status=1).those("FAILED") == {"test_crashes"}
    assert (notes().count("imported"), notes().count("made")) == (imports, 4)


def test_a_hang_an_exit_and_lasting_damage_are_verdicts():
    write("""
        import subprocess
        BROKEN = []

        def test_hangs():
            if not cuda.can_allocate():
                note(os.getpid())
                note(subprocess.Popen(["sleep", "999"]).pid)
                time.sleep(999)

        def test_exits(): cuda.can_allocate() or os._exit(3)
        def test_claims_success(): cuda.can_allocate() or os._exit(0)
        def test_ends_the_session(): cuda.can_allocate() or pytest.exit("no memory")

        def test_damages():
            assert not BROKEN
            BROKEN.append(1)
            cuda.free(cuda.alloc(1))
            BROKEN.pop()

        @pytest.mark.cuda_sweep("@alloc", fault="sticky")
        def test_loses_its_context(): cuda.free(cuda.alloc(1))

        def test_last(): assert not BROKEN and [cuda.can_allocate()]
    """)
    assert Session("--cuda-sweep", "--cuda-sweep-timeout=3", status=1).verdicts == {
        "test_hangs": ["hung"],
        "test_exits": ["reported"],
        "test_claims_success": ["wrong"],
        "test_ends_the_session": ["reported"],
        "test_damages": ["damaged"],
        "test_loses_its_context": ["reported"],
        "test_last": 3 * ["recovered"],
    }
    assert not any(map(is_running, notes()))


def test_real_exceptions_are_verdicts_and_have_one_limit_for_the_session():
    write("""
        from ctypes import byref, c_void_p
        PTX = b".version 6.0\\n.target sm_70\\n.visible .entry cufaultinj_trap() { trap; }"

        @pytest.mark.parametrize("n", range(3))
        def test_it(n):
            if not cuda.can_allocate():
                module, kernel, driver = c_void_p(), c_void_p(), cuda.driver
                cuda.check(driver.cuModuleLoadData(byref(module), PTX))
                cuda.check(driver.cuModuleGetFunction(byref(kernel), module, b"cufaultinj_trap"))
                driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    """)
    session = Session("--cuda-sweep", "--cuda-sweep-max-exceptions=2", status=1)
    assert list(session.verdicts.values()) == 2 * [["crashed"]]
    assert "1 skipped" in session.output
    assert "limit of real GPU exceptions" in session.report["doubts"][0]


def test_a_test_that_an_earlier_sweep_has_spoilt_gets_a_new_child():
    write("""
        RUNS = []
        def test_first(): RUNS.append(cuda.can_allocate())
        def test_second(): time.sleep(0.1); assert len(RUNS) < 2 and [cuda.can_allocate()]
    """)
    assert set(Session("--cuda-sweep", status=0).fates.values()) == {"passed"}


def test_a_test_that_the_child_cannot_collect_is_not_green():
    write("""
        @pytest.mark.parametrize("n", [os.getpid()])
        def test_it(n): cuda.can_allocate()
    """)
    assert "must be the same in each process" in Session("--cuda-sweep", status=1).output


def test_the_child_writes_none_of_the_sessions_files():
    write("""
        import logging, resource
        resource.setrlimit(resource.RLIMIT_CORE, 2 * resource.getrlimit(resource.RLIMIT_CORE)[1:])

        def test_first(tmp_path, cache):
            logging.warning("first")
            cache.set("runs", cache.get("runs", 0) + 1)
            (tmp_path / "kept").touch()
            cuda.can_allocate() or os.abort()
    """)
    outputs = ("--junitxml=junit.xml", "--log-file=log", "--basetemp=base")
    Session("--cuda-sweep", "-Werror", *outputs, status=1)
    assert Path("log").read_text().count("first") == 1
    assert Path(".pytest_cache/v/runs").read_text() == "1"
    assert 'failures="1" skipped="0" tests="1"' in Path("junit.xml").read_text()
    assert Path("base/test_first0/kept").exists()
    assert not list(Path().glob("core*"))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_children_end_with_their_parent(ending):
    write("""
        def test_it():
            if not cuda.can_allocate():
                note(f"{os.getpid()}\\n{os.getppid()}")
                time.sleep(999)
    """)
    arguments = command("--cuda-sweep", "--cuda-sweep-timeout=999")
    # A shell's background job starts with SIGINT ignored.
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(arguments, env=environment(), preexec_fn=heed) as parent:
        try:
            wait_until(lambda: os.path.exists("notes") and notes())
        finally:
            parent.send_signal(ending)
    wait_until(lambda: not any(map(is_running, notes())))
    assert not list(Path("tmp").glob("cufaultinj*"))
    if ending == signal.SIGINT:
        assert "cut short" in Path("cufaultinj-reports/pytest.json").read_text()


def test_an_error_of_the_sweep_is_no_verdict_on_the_test():
    write("""
        HELD = []

        @pytest.mark.cuda_sweep(gauges={"too large": lambda: len(HELD) << 70})
        def test_cannot_be_recorded(): cuda.can_allocate() or HELD.append(1)

        @pytest.mark.cuda_sweep(allow=[KeyError])
        def test_bad_allow(): assert cuda.can_allocate()

        @pytest.mark.cuda_sweep(gauges=[len])
        def test_bad_gauges(): cuda.can_allocate()
    """)
    session = Session(status=1)
    assert list(session.fates.values()) == 3 * ["inconclusive"]
    for words in ("could not be judged", "allow takes a class", "gauges takes a dict"):
        assert words in session.output


def test_a_session_needs_no_cache():
    write("def test_it(): cuda.can_allocate()")
    Session("--cuda-sweep", "-pno:cacheprovider", "--strict-config", status=0)
