"""A whole session: its fixtures, its order, its budget, and how it is resumed and merged."""

import json
import os
import shlex
import signal
import subprocess
import sys
import xml.etree.ElementTree
from pathlib import Path

import pytest
from sessions import COMMAND, Session, command, environment, notes, wait_until, write

XDIST = ["-p", "xdist.plugin", "-n", "2"]
REPORT = Path("cufaultinj-reports/pytest.json")
SLOW = """
    @pytest.fixture(scope="session", autouse=True)
    def shared():
        note("made")
        yield
        note("ended")

    @pytest.mark.parametrize("n", range(12))
    def test_it(n):
        time.sleep(0.02)
        try:
            cuda.free(cuda.alloc(1))
        except cuda.Error:
            note(f"fault {n}")
            time.sleep(0.4)
            raise
"""


def faults():
    return [it for it in notes() if it.startswith("fault")]


def test_a_fixture_never_exists_twice_and_is_torn_down_after_findings_too():
    write("""
        @pytest.fixture(scope="session", autouse=True)
        def alone():
            os.mkdir("taken")
            note("made")
            yield
            os.rmdir("taken")

        @pytest.mark.parametrize("n", range(2))
        def test_wrong(n): assert cuda.can_allocate()
        def test_exits(): cuda.can_allocate() or pytest.exit("no memory")

        @pytest.mark.cuda_sweep("@alloc", fault="sticky")
        def test_loses_its_context(): cuda.free(cuda.alloc(1))
        def test_right(): cuda.can_allocate()
    """)
    session = Session("--cuda-sweep", status=1)
    assert session.those("FAILED") == {"test_wrong[0]", "test_wrong[1]"}
    assert len(notes()) >= 4 and not Path("taken").exists()


@pytest.mark.parametrize("workers", [[], XDIST])
def test_each_test_has_one_result_with_the_time_of_its_sweep(workers):
    write("""
        def test_slow_to_fail(): cuda.can_allocate() or time.sleep(0.3)
        def test_wrong(): assert cuda.can_allocate()
        def test_no_cuda(): pass
    """)
    Session("--cuda-sweep", "--junitxml=own.xml", "--cuda-sweep-junit=runs.xml", *workers, status=1)
    cases = {it.get("name"): it for it in xml.etree.ElementTree.parse("own.xml").iter("testcase")}
    assert {name: [it.tag for it in case] for name, case in cases.items()} == {
        "test_slow_to_fail": [],
        "test_wrong": ["failure"],
        "test_no_cuda": [],
    }
    assert float(cases["test_slow_to_fail"].get("time")) >= 0.9
    runs = xml.etree.ElementTree.parse("runs.xml").iter("testcase")
    assert len({it.get("name") for it in runs}) == 4


def test_it_stops_at_the_first_finding_when_asked_to():
    write("""
        @pytest.mark.parametrize("n", range(3))
        def test_it(n): assert cuda.can_allocate() or note(n)
    """)
    assert "1 failed, 2 skipped" in Session("--cuda-sweep", "-x", status=1).output
    assert len(set(notes())) == 1


def test_a_workers_runs_keep_its_identity():
    plugin = """
        def pytest_configure(config):
            worker = getattr(config, "workerinput", {}).get("workerid", "")
            os.environ["OWNER"] = os.getenv("OWNER", "") + worker
    """
    write(plugin, "conftest.py")
    write("""
        @pytest.mark.parametrize("n", range(2))
        def test_it(n, worker_id):
            note(f"{n} {worker_id} {os.environ['OWNER']}")
            cuda.can_allocate()
    """)
    Session("--cuda-sweep", *XDIST, status=0)
    assert len(notes()) > 10
    assert {tuple(it.split()[1:]) for it in notes()} == {("gw0", "gw0"), ("gw1", "gw1")}
    assert len(set(notes())) == 2


def test_a_workers_runs_share_the_folder_of_all_workers_and_leave_no_files_behind():
    write("""
        import multiprocessing.util, tempfile
        KEPT = []

        @pytest.fixture(scope="session")
        def once(tmp_path_factory):
            note(tmp_path_factory.getbasetemp().parent)
            KEPT.append(tempfile.TemporaryDirectory(prefix="kept-"))
            multiprocessing.util.get_temp_dir()

        @pytest.mark.parametrize("n", range(2))
        def test_it(n, once, tmp_path):
            assert len([it for it in tmp_path.parent.iterdir() if not it.is_symlink()]) == 1
            cuda.can_allocate()
    """)
    assert len(Session("--cuda-sweep", *XDIST, status=0).verdicts) == 2
    assert len(notes()) == 4 and len(set(notes())) == 1
    assert [it.name[:9] for it in Path("tmp").iterdir()] == ["pytest-of"]


def test_an_interruption_waits_for_a_slow_tear_down():
    write(SLOW.replace('note("ended")', 'time.sleep(7 * os.path.exists("slow")); note("ended")'))
    with subprocess.Popen(command("--cuda-sweep"), env=environment()) as session:
        try:
            wait_until(lambda: Path("notes").exists() and faults())
            Path("slow").touch()
        finally:
            session.terminate()
    assert notes().count("made") == notes().count("ended") == 2


def test_each_place_is_tried_by_its_quickest_test_first_and_new_places_before_known_ones():
    code = """
        def step(name):
            try:
                cuda.free(cuda.alloc(1))
            except cuda.Error:
                note(f"{os.environ['PYTEST_CURRENT_TEST'].split('::')[1].split()[0]} {name}")
                raise

        def old(): step("old")
        def new(): step("new")
    """
    write(code, "tested.py")
    tests = """
        from tested import old, new
        def test_warms_up(): cuda.start()
        def test_slow(): time.sleep(0.2); old(); {0}
        def test_quick(): old()
        def test_middle(): time.sleep(0.1); {0}
    """
    write(tests.format("pass"))
    Session("--cuda-sweep", "--cuda-sweep-json=known.json", status=0)
    write(tests.format("new()"))
    Path("notes").unlink()
    session = Session("--cuda-sweep", "--cuda-sweep-baseline=known.json", status=0)
    assert notes() == ["test_middle new", "test_quick old", "test_slow old", "test_slow new"]
    assert session.report["complete"]


def test_a_test_that_gets_several_turns_makes_each_run_once():
    write("def first(): cuda.free(cuda.alloc(1))\ndef second(): assert cuda.can_allocate()", "a.py")
    write("""
        import a
        def test_quick(): a.first()
        def test_both(): time.sleep(0.1); a.first(); a.second()
    """)
    session = Session("--cuda-sweep", status=1)
    assert session.verdicts == {"test_quick": ["reported"], "test_both": ["reported", "wrong"]}
    assert "1 failed, 1 passed" in session.output


@pytest.mark.parametrize("workers", [[], XDIST])
def test_a_budget_cuts_the_list_and_the_next_session_resumes_it(workers):
    # On the fastest machine, each worker has time for three faults.
    write(SLOW.replace("sleep(0.4)", "sleep(0 if os.path.exists('quick') else 2)"))
    options = ["--cuda-sweep", "--cuda-sweep-resume", *workers]
    session = Session(*options, "--cuda-sweep-budget=6s", status=0)
    tried = len(faults())
    assert 0 < tried < 12 and not session.report["complete"]
    assert f"Tried {tried} of 12 places" in session.output and "12 passed" in session.output
    Path("quick").touch()
    session = Session(*options, status=0)
    assert sorted(faults()) == sorted(f"fault {n}" for n in range(12))
    assert session.report["complete"] and len(session.report["runs"]) == 12


def test_a_budget_that_allows_no_run_does_not_pass():
    write(SLOW)
    assert (
        "Give a larger one" in Session("--cuda-sweep", "--cuda-sweep-budget=1e-6", status=1).output
    )


def test_a_resumed_session_keeps_its_findings_and_refuses_other_code():
    write("def test_it(): assert cuda.can_allocate() or note('fault')")
    options = ("--cuda-sweep", "--cuda-sweep-resume")
    assert "nothing to resume" in Session(*options, status=1).output
    again = Session(*options, status=1)
    assert again.those("FAILED") == {"test_it"} and len(notes()) == 2
    report = again.report
    write("def helper(): pass", "helper.py")
    assert "cannot resume" in Session(*options, status=4).output
    assert again.report == report


def test_a_resumed_session_notices_code_outside_its_root(tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    path = {"PYTHONPATH": f"{elsewhere}:{os.environ['PYTHONPATH']}"}
    write("def test_it(): cuda.can_allocate()")
    for value, status in ((1, 0), (1, 0), (2, 4)):
        write(f"VALUE = {value}", elsewhere / "tested.py")
        Session("--cuda-sweep", "--cuda-sweep-resume", status=status, **path)


def test_a_resumed_session_judges_earlier_findings_by_its_own_baseline_and_loses_none():
    write("""
        @pytest.mark.skipif(os.path.exists("skip"), reason="asked to")
        def test_it(): assert cuda.can_allocate()
    """)
    Session("--cuda-sweep", "--cuda-sweep-json=known.json", status=1)
    options = ("--cuda-sweep", "--cuda-sweep-resume")
    Session(*options, "--cuda-sweep-baseline=known.json", status=0)
    assert Session(*options, status=1).those("FAILED") == {"test_it"}
    Path("skip").touch()
    assert Session(*options, status=1).verdicts == {"test_it": ["wrong"]}
    Session(*options, "--cuda-sweep-baseline=known.json", status=0)


def test_a_session_with_markers_alone_is_resumed():
    write("@pytest.mark.cuda_sweep\ndef test_it(): cuda.can_allocate() or note('fault')")
    for _ in range(2):
        assert len(Session("--cuda-sweep-resume", status=0).report["runs"]) == len(notes()) == 3


@pytest.mark.parametrize(
    ("ending", "workers"), [(signal.SIGTERM, []), (signal.SIGTERM, XDIST), (signal.SIGKILL, [])]
)
def test_the_report_survives_a_signal(ending, workers):
    write(SLOW.replace("range(12)", "range(40)"))
    arguments = command("--cuda-sweep", *workers)

    def has_runs():
        if ending == signal.SIGKILL:
            return REPORT.exists() and json.loads(REPORT.read_text())["runs"]
        return Path("notes").exists() and len(faults()) > 3

    with subprocess.Popen(arguments, env=environment()) as session:
        try:
            wait_until(has_runs)
        finally:
            session.send_signal(ending)
    report = json.loads(REPORT.read_text())
    assert 0 < len(report["runs"]) < 40
    assert report["outcome"] == "inconclusive" and "cut short" in report["doubts"][0]
    if ending == signal.SIGTERM:
        assert session.returncode == 2 and notes().count("made") == notes().count("ended")
    wait_until(lambda: not list(Path("tmp").glob("cufaultinj*")))
    Path("notes").unlink()
    Session("--cuda-sweep", "--cuda-sweep-resume", "--cuda-sweep-budget=3", status=0)
    assert faults()
    assert not {f"fault {it['test'].split('[')[1][:-1]}" for it in report["runs"]} & set(faults())


def test_a_worker_that_is_lost_makes_the_report_inconclusive():
    write("""
        def test_first(): cuda.can_allocate()
        def test_ends_the_worker(): os._exit(1)
        def test_last(): cuda.can_allocate()
    """)
    session = Session("--cuda-sweep", "-p", "xdist.plugin", "-n", "1", status=1)
    assert "1 failed, 1 passed, 1 skipped" in session.output
    assert (
        session.report["outcome"] == "inconclusive" and "cut short" in session.report["doubts"][0]
    )


def test_shards_are_merged_and_a_row_without_a_finding_is_short():
    write("""
        def deep(n): return deep(n - 1) if n else cuda.free(cuda.alloc(1))

        @pytest.mark.parametrize("n", range(20))
        def test_right(n): print(1000 * "loud"); deep(50)
        def test_wrong(): assert cuda.can_allocate()
    """)
    for name, status in (("right", 0), ("wrong", 1)):
        Session("--cuda-sweep", "-k", name, f"--cuda-sweep-json={name}.json", status=status)
    assert Path("right.json").stat().st_size < 20 * 1000
    merge = [COMMAND, "merge", "--json", "all.json", "--html", "all.html", "right.json"]
    assert subprocess.call(merge) == 0
    assert subprocess.call([*merge, "wrong.json"]) == 1
    merged = json.loads(Path("all.json").read_text())
    assert (len(merged["tests"]), len(merged["runs"]), merged["outcome"]) == (21, 21, "failed")
    assert {"verdict", "call", "place", "burst", "test"} <= merged["runs"][0].keys()
    assert merged["runs"][-1] == json.loads(Path("wrong.json").read_text())["runs"][0]
    Session("--cuda-sweep", "--cuda-sweep-baseline=all.json", status=0)


def test_a_merge_counts_each_report_once_takes_an_idle_shard_and_replaces_only_its_own_files():
    write("def test_swept(): cuda.can_allocate()\ndef test_idle(): pass")
    for name, status in (("swept", 0), ("idle", 1)):
        Session("--cuda-sweep", "-k", name, f"--cuda-sweep-json={name}.json", status=status)
    for _ in range(2):
        subprocess.check_call(
            [COMMAND, "merge", "--json=all.json", "idle.json", *2 * ["swept.json"]]
        )
    assert len(json.loads(Path("all.json").read_text())["runs"]) == 3
    for precious in (Path("idle.json"), Path("test_it.py")):
        before = precious.read_bytes()
        assert subprocess.call([COMMAND, "merge", "--json", precious, "swept.json"]) > 1
        assert precious.read_bytes() == before


def test_a_second_leak_in_a_known_function_is_new_once_the_shards_are_merged():
    code = """
        def step(is_old):
            if is_old:
                first = cuda.alloc(1)
            else:
                first = cuda.alloc(2)
            cuda.free(cuda.alloc(3))
            cuda.free(first)
    """
    write(code, "tested.py")
    write("import tested\ndef test_old(): tested.step(True)\ndef test_new(): tested.step(False)")
    Session("--cuda-sweep", "-k", "old", "--cuda-sweep-json=known.json", status=1)
    options = ("--cuda-sweep", "--cuda-sweep-baseline=known.json")
    for name in ("old", "new"):
        Session(*options, "-k", name, f"--cuda-sweep-json={name}.json", status=0)
    assert subprocess.call([COMMAND, "merge", "--json=all.json", "old.json", "new.json"]) == 1
    for session in (Session(*options, status=1), None):
        tests = (session.report if session else json.loads(Path("all.json").read_text()))["tests"]
        assert [it["outcome"] for it in tests] == ["failed", "passed"]


def test_a_function_of_the_same_name_in_another_folder_is_not_known():
    for folder in "ab":
        Path(folder).mkdir()
        write("def load(): return cuda.can_allocate()", f"{folder}/utils.py")
    write("""
        import a.utils, b.utils
        def test_old(): assert a.utils.load()
        def test_new(): assert b.utils.load()
    """)
    Session("--cuda-sweep", "-k", "old", "--cuda-sweep-json=known.json", status=1)
    session = Session("--cuda-sweep", "--cuda-sweep-baseline=known.json", status=1)
    assert session.those("FAILED") == {"test_new"}
    assert len({it["cause"] for it in session.report["runs"]}) == 2


def test_the_command_that_repeats_a_finding_keeps_the_options_and_spares_the_report():
    plugin = """
        def pytest_addoption(parser):
            parser.addoption("--shard", type=int)

        def pytest_collection_modifyitems(config, items):
            items[:] = items[config.option.shard :: 2]
    """
    write(plugin, "conftest.py")
    write("def test_a(): pass\ndef test_b(): assert cuda.can_allocate()")
    Path("pytest.ini").write_text("[pytest]\naddopts = --cuda-sweep-json=r.json\n")
    first = Session("--shard", "1", "test_it.py", "--cuda-sweep", *XDIST, status=1, report="r.json")
    report = first.report
    again = shlex.split(report["runs"][0]["reproduce"])[1:]
    assert Session(*again, status=1, report="r-only.json").verdicts == {"test_b": ["wrong"]}
    assert first.report == report


@pytest.mark.parametrize(
    ("option", "status"),
    [("allow=KeyError,cuda.Error", 0), ("allow=KeyError", 1), ("expect=recovered", 1)],
)
def test_it_takes_what_may_come_of_a_fault(option, status):
    write("def test_it(): cuda.free(cuda.alloc(1))")
    session = Session("--cuda-sweep", f"--cuda-sweep-{option}", status=status)
    assert session.verdicts == {"test_it": ["reported"]}


def test_a_dependencys_bug_is_known_in_every_test_but_another_bug_is_not():
    Path("site-packages").mkdir()
    dependency = """
        def leaks():
            first = cuda.alloc(1)
            cuda.free(cuda.alloc(2))
            cuda.free(first)

        def swallows(): return cuda.can_allocate()
        def make(): return cuda.alloc(3)
    """
    write(dependency, "site-packages/dependency.py")
    Path("site-packages/cuda.py").write_text(Path(__file__).with_name("cuda.py").read_text())
    Path("conftest.py").write_text("import sys; sys.path.insert(0, 'site-packages')")
    tests = """
        import dependency
        def test_leaks(): dependency.leaks()
        def test_wrong(): assert dependency.swallows()

        def test_own_leak():
            held = []
            for _ in range(2): held.append(dependency.make())
            for it in held: cuda.free(it)
    """
    write(tests)
    Session("--cuda-sweep", "--cuda-sweep-json=known.json", status=1)
    write(tests + tests.replace("def test_", "def test_new_"))
    session = Session("--cuda-sweep", "--cuda-sweep-baseline=known.json", status=1)
    assert session.those("FAILED") == {"test_new_own_leak"}


@pytest.mark.parametrize("how", [["-p", "pytest_cov"], ["-p", "pytest_cov", *XDIST], None])
def test_the_runs_count_in_coverage(how):
    code = """
        def step():
            try:
                cuda.free(cuda.alloc(1))
            except cuda.Error:
                return "entered"
            except KeyError:
                return "missed"
            cuda.can_allocate() or os.abort()
    """
    write(code, "tested.py")
    write("import tested\ndef test_it(): tested.step()")
    coverage = [sys.executable, "-m", "coverage"]
    if how:
        Session("--cuda-sweep", "--cov=tested", *how, status=1)
    else:
        run = [*coverage, "run", "--source=tested", *command("--cuda-sweep")[1:]]
        assert subprocess.call(run, env=environment()) == 1
    subprocess.check_call([*coverage, "json"])
    missing = json.loads(Path("coverage.json").read_text())["files"]["tested.py"]["missing_lines"]
    lines = Path("tested.py").read_text().splitlines()
    assert [lines[n - 1].strip() for n in missing if "return" in lines[n - 1]] == [
        'return "missed"'
    ]
