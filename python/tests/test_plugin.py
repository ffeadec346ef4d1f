"""Which tests `--cuda-sweep` sweeps, and what it makes of their runs."""

import shlex
from collections import Counter

import pytest
from sessions import Session, line_of, notes, write

ONLY = "cufaultinj-reports/pytest-only.json"
BUGS = """
    def test_right():
        with cuda.buffer():
            pass

    def test_leaks():
        first = cuda.alloc(100)  # kept
        cuda.free(cuda.alloc(200))
        cuda.free(first)

    def test_aborts():
        if not cuda.can_allocate():  # asked
            os.abort()

    def test_is_wrong():
        assert cuda.can_allocate()
"""


def test_it_finds_each_bug_and_says_how_to_repeat_it():
    write(BUGS)
    session = Session("--cuda-sweep", "test_it.py", status=1)
    assert session.verdicts == {
        "test_right": ["reported"],
        "test_leaks": ["reported", "leaked"],
        "test_aborts": ["crashed"],
        "test_is_wrong": ["wrong"],
    }
    assert session.those("FAILED") == {"test_leaks", "test_aborts", "test_is_wrong"}
    assert session.output.count("FAILED: 3 findings in 5 runs") == 1
    crash, _, _, leak, _ = session.report["runs"]
    assert crash["output"].endswith(f"line {line_of('os.abort')} in test_aborts")
    for stack, mark in ((crash["stack"], "# asked"), (leak["leaks"][0]["stack"], "# kept")):
        assert line_of(mark) in [it["line"] for it in stack if "test_it" in it.get("file", "")]
    assert leak["reproduce"] in session.output
    again = Session(*shlex.split(leak["reproduce"])[1:], status=1, report=ONLY)
    assert again.verdicts == {"test_leaks": ["leaked"]}
    assert len(session.report["runs"]) == 5


def test_other_tests_are_left_alone_and_run_once():
    write("""
        import cufaultinj

        @pytest.fixture(autouse=True)
        def noted(request):
            note(request.node.name)

        @pytest.fixture
        def memory():
            with cuda.buffer():
                yield

        @pytest.fixture
        def bad_end():
            yield
            raise OSError

        def test_swept(): cuda.can_allocate()
        def test_no_cuda(): pass
        def test_only_its_fixture(memory): pass
        def test_fails(): assert not cuda.can_allocate()
        def test_fails_at_the_end(bad_end): cuda.can_allocate()
        def test_skips(): cuda.can_allocate(); pytest.skip()

        @pytest.mark.xfail
        def test_xpasses(): cuda.can_allocate()

        @pytest.mark.cuda_fault("@alloc")
        def test_marked(): assert not cuda.can_allocate()

        def test_sets_a_rule():
            with cufaultinj.fault("@alloc"):
                assert not cuda.can_allocate()

        def test_sweeps():
            cuda.can_allocate()
            cufaultinj.sweep(lambda: cuda.free(cuda.alloc(1)))
    """)
    session = Session("--cuda-sweep", status=1)
    assert [name for name, runs in Counter(notes()).items() if runs > 1] == ["test_swept"]
    assert session.those("FAILED") == {"test_fails"}
    assert Counter(session.fates.values()) == {
        "passed": 1,
        "makes none of the calls": 2,
        "failed, skipped or expected to fail": 4,
        "sets faults of its own": 3,
    }


def test_each_run_has_new_fixtures_and_they_have_no_faults():
    write("""
        @pytest.fixture(scope="session")
        def shared():
            note("made")
            with cuda.buffer():
                yield
            note("ended")

        @pytest.fixture
        def held():
            assert cuda.can_allocate()
            held = []
            yield held
            assert cuda.can_allocate()
            for pointer in held:
                cuda.free(pointer)

        @pytest.mark.parametrize("size", [1, 2])
        def test_function(size, shared, held, tmp_path, monkeypatch, capsys):
            assert not held and not os.listdir(tmp_path) and "SEEN" not in os.environ
            (tmp_path / "file").touch()
            monkeypatch.setenv("SEEN", "1")
            print(size)
            assert capsys.readouterr().out == f"{size}\\n"
            held.append(cuda.alloc(size))
            cuda.can_allocate()

        class TestClass:
            def test_method(self, shared):
                assert not vars(self)
                self.seen = cuda.can_allocate()

        class Case(unittest.TestCase):
            def setUp(self):
                self.assertTrue(cuda.can_allocate())
                self.assertFalse(hasattr(self, "held"))
                self.held = []

            def tearDown(self):
                self.assertTrue(cuda.can_allocate())
                for pointer in self.held:
                    cuda.free(pointer)

            def test_case(self):
                self.held.append(cuda.alloc(1))
                cuda.can_allocate()
    """)
    write("def test_in_another_module(): cuda.can_allocate()", "test_other.py")
    both = ["reported"] + 3 * ["recovered"]
    assert Session("--cuda-sweep", status=0).verdicts == {
        "test_function[1]": both,
        "test_function[2]": both,
        "test_method": 3 * ["recovered"],
        "test_case": both,
        "test_in_another_module": 3 * ["recovered"],
    }
    assert notes() == 2 * ["made", "ended"]


def test_what_counts_as_a_failed_assertion():
    write("""
        def refuse():
            cuda.free(cuda.alloc(1))
            raise cuda.Error(999)

        def test_fail():
            cuda.can_allocate() or pytest.fail("no memory")

        def test_does_not_raise():
            with pytest.raises(ZeroDivisionError):
                1 / (not cuda.can_allocate())

        def test_handler_checks_its_state():
            try:
                cuda.free(cuda.alloc(1))
            except cuda.Error as error:
                assert time == 0, f"broken after {error}"

        def test_does_not_raise_in_a_handler():
            try:
                cuda.free(cuda.alloc(1))
            except cuda.Error:
                with pytest.raises(KeyError):
                    pass

        class Mute(Exception):
            __str__ = None

        def test_error_without_text():
            try:
                if not cuda.can_allocate():
                    raise Mute
            except Mute:
                assert not time

        @pytest.fixture
        def checked():
            yield (done := [])
            assert done

        def test_tear_down(checked):
            checked.append(cuda.free(cuda.alloc(1)))

        def test_skip():
            cuda.can_allocate() or pytest.skip("no memory")

        def test_match():
            with pytest.raises(cuda.Error, match="999"):
                refuse()

        def test_match_afterwards():
            with pytest.raises(cuda.Error) as raised:
                refuse()
            assert "999" in str(raised.value)

        def test_fail_with_the_error():
            try:
                cuda.free(cuda.alloc(1))
            except cuda.Error as error:
                pytest.fail(f"unexpected: {error}")

        def traceback_of(body):
            import traceback
            try:
                body()
            except Exception:
                return traceback.format_exc()

        def allocate():
            cuda.free(cuda.alloc(1))

        def check_in_a_handler():
            try:
                allocate()
            except cuda.Error:
                assert 1 + 1 == 3

        def test_quotes_the_error():
            if text := traceback_of(allocate):
                raise AssertionError(f"Only the GPU raises\\n\\n{text}")

        def test_quotes_an_assertion():
            if text := traceback_of(check_in_a_handler):
                raise AssertionError(text)

        def test_quotes_another_error():
            if text := traceback_of(lambda: 1 / cuda.can_allocate()):
                raise AssertionError(text)

        def test_quotes_beside_a_check():
            text = traceback_of(allocate)
            assert 1 + bool(text) == 1, text

        class Case(unittest.TestCase):
            def test_case_quotes_the_error(self):
                if text := traceback_of(allocate):
                    self.fail(f"Fail: 3, Success: 0\\n{text}")

            def test_case_fails(self):
                self.assertTrue(cuda.can_allocate())

            def test_case_matches(self):
                self.assertRaisesRegex(cuda.Error, "999", refuse)
    """)
    wrong = ["fail", "does_not_raise", "handler_checks_its_state", "tear_down", "case_fails"]
    wrong += ["does_not_raise_in_a_handler", "error_without_text"]
    wrong += ["quotes_an_assertion", "quotes_beside_a_check"]
    reported = ["skip", "match", "match_afterwards", "fail_with_the_error", "case_matches"]
    reported += ["quotes_the_error", "case_quotes_the_error", "quotes_another_error"]
    assert Session("--cuda-sweep", status=1).verdicts == {
        **{f"test_{name}": ["wrong"] for name in wrong},
        **{f"test_{name}": ["reported"] for name in reported},
    }


def test_what_only_pytest_holds_of_a_run_is_no_leak():
    plugin = """
        KEY = pytest.StashKey()

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_makereport(item, call):
            if call.when == "call":
                item.raised = item.stash[KEY] = call.excinfo
    """
    write(plugin, "conftest.py")
    write("""
        import logging, pools, sys, warnings
        torch = sys.modules["torch"] = pools.torch()
        KEPT = []

        def work():
            first = torch.empty(pools.SEGMENT)
            try:
                return first, torch.empty(2 * pools.SEGMENT)
            except MemoryError as error:
                logging.exception("no memory")
                warnings.warn(UserWarning(error))
                raise

        @pytest.fixture
        def tensor():
            return torch.empty(pools.SEGMENT)

        def test_warms_the_cache(): work()
        def test_function(tensor, caplog): work()

        class TestClass:
            def test_method(self):
                self.tensor = torch.empty(pools.SEGMENT)
                work()

        class Case(unittest.TestCase):
            def setUp(self): self.tensor = torch.empty(pools.SEGMENT)
            def test_case(self): work()

        def test_leaks():
            KEPT.append(torch.empty(pools.SEGMENT))  # kept
            work()
            KEPT.pop()
    """)
    session = Session("--cuda-sweep", status=1)
    assert Counter(session.fates.values()) == {"passed": 4, "failed": 1}
    assert all("reported" in verdicts for verdicts in session.verdicts.values())
    assert f"a leak from test_leaks (test_it.py:{line_of('# kept')})" in session.output


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest 9 has subtests")
def test_a_subtest_counts():
    write("""
        def test_it(subtests):
            with subtests.test():
                assert cuda.can_allocate()
    """)
    assert Session("--cuda-sweep", status=1).verdicts == {"test_it": ["wrong"]}


def test_a_test_that_needs_an_earlier_one_is_not_green():
    write("""
        STATE = []
        def test_first(): STATE.append(1)
        def test_second(): assert STATE and cuda.can_allocate()
    """)
    session = Session("--cuda-sweep", status=1)
    assert session.fates["test_second"] == "inconclusive"
    assert session.those("FAILED") == {"test_second"}
    assert "fails without any fault" in session.output


def test_a_session_that_sweeps_nothing_fails():
    write("def test_it(): pass")
    assert "no test was swept" in Session("--cuda-sweep", status=1).output
    Session("--cuda-sweep", "--collect-only", status=0)


def test_markers_need_no_option():
    write("""
        import cufaultinj
        POOL = []

        @pytest.mark.cuda_fault("@alloc", min_bytes=1000, times=1)
        def test_fires():
            assert cuda.can_allocate(1) and not cuda.can_allocate(1000)

        @pytest.mark.cuda_fault("@copy")
        def test_never_fires(): cuda.can_allocate()

        def test_unmarked(): assert cuda.can_allocate() and not cufaultinj.rules()

        @pytest.mark.cuda_sweep("@copy", gauges={"pool": POOL.__len__})
        def test_gauge():
            with cuda.buffer() as pointer:
                POOL.append(1)
                cuda.upload(pointer, b"1")
                POOL.pop()

        @pytest.mark.cuda_sweep(allow=KeyError)
        def test_allow(): cuda.free(cuda.alloc(1))

        @pytest.mark.cuda_sweep
        def test_no_cuda(): pass

        @pytest.mark.cuda_sweep(min_byte=1)
        def test_misspelt(): cuda.can_allocate()

        @pytest.mark.cuda_sweep("@copy")
        @pytest.mark.cuda_sweep("@alloc")
        def test_two_markers(): cuda.can_allocate()
    """)
    session = Session("--strict-markers", status=1)
    assert session.those("PASSED") == {"test_fires", "test_unmarked"}
    assert session.verdicts == {"test_gauge": ["leaked"], "test_allow": ["reported"]}
    for words in ("never fired", "nothing was injected", "min_bytes"):
        assert words in session.output


@pytest.mark.parametrize(
    ("calls", "status", "verdicts"),
    [
        ("@alloc, @copy", 0, 3 * ["reported"]),
        ('{"call": "@copy", "minBytes": 2, "fault": "corrupt"}', 1, 2 * ["wrong"]),
    ],
)
def test_other_calls(calls, status, verdicts):
    write("""
        def test_it():
            with cuda.buffer() as pointer:
                cuda.upload(pointer, b"12")
                assert cuda.download(pointer, 2) == b"12"
    """)
    assert Session(f"--cuda-sweep-calls={calls}", status=status).verdicts == {"test_it": verdicts}


def test_unasked_it_loads_nothing():
    write("""
        def test_it():
            import sys
            cuda.can_allocate()
            assert "libcufaultinj" not in open("/proc/self/maps").read()
            loaded = {name.partition(".")[2] for name in sys.modules if "cufaultinj" in name}
            plugin = {"pytest_plugin", "_plugin_rules", "_plugin_state"}
            assert loaded == {"", "_owners", "_running", *plugin}
    """)
    assert "cuda sweep" not in Session(status=0).output


def test_a_tests_mocks_are_its_own():
    write("""
        import sys
        from unittest.mock import MagicMock, patch

        @pytest.fixture(autouse=True)
        def mocks(monkeypatch):
            for framework in ("torch", "cupy"):
                monkeypatch.setitem(sys.modules, framework, MagicMock())
            with patch("json.dumps") as dumps, patch("json.loads") as loads:
                yield
            assert not dumps.called and not loads.called

        def test_swept(): cuda.can_allocate()
        def test_no_cuda(): pass
    """)
    assert Session("--cuda-sweep", status=0).fates["test_swept"] == "passed"


def test_one_that_another_plugin_runs_is_swept_unless_that_is_in_another_process():
    plugin = """
        from _pytest.runner import runtestprotocol

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_protocol(item, nextitem):
            if "forked" not in item.name:
                return None
            if not os.fork():
                os._exit(not all(it.passed for it in runtestprotocol(item, log=False)))
            outcome = "failed" if os.wait()[1] else "passed"
            for when in ("setup", "call", "teardown"):
                report = pytest.TestReport(item.nodeid, item.location, {}, outcome, None, when)
                item.ihook.pytest_runtest_logreport(report=report)
            return True
    """
    write(plugin, "conftest.py")
    write("""
        def test_forked(): cuda.can_allocate()

        @pytest.mark.cuda_sweep
        def test_marked_and_forked(): cuda.can_allocate()
        def test_swept(): cuda.can_allocate()
    """)
    assert Session(status=1).those("FAILED") == {"test_marked_and_forked"}
    assert Session("--cuda-sweep", status=1).fates["test_forked"] == "another plugin runs it"


def test_a_plugin_that_tries_failed_tests_again_makes_all_its_tries_and_no_more():
    write("""
        def test_fails(): note("try"); assert len(notes := open("notes").readlines()) > 2, notes
        def test_wrong(): assert cuda.can_allocate()
    """)
    session = Session("--cuda-sweep", "-p", "pytest_rerunfailures", "--reruns=1", status=1)
    assert notes() == ["try", "try"] and "2 failed, 1 rerun" in session.output
    assert session.verdicts == {"test_wrong": ["wrong"]}
