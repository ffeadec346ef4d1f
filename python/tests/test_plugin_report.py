"""A session's one report, and its baseline."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from sessions import COMMAND, Session, write

SUITE = """
    def needs_memory():
        assert cuda.can_allocate()

    @pytest.mark.parametrize("n", {cases})
    def test_it(n): needs_memory()

    def test_right(): cuda.can_allocate()
"""


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n", "2"]])
def test_one_report_groups_causes_and_excuses_only_those(workers):
    write(SUITE.format(cases=["<a>", "b"]))
    files = ("--cuda-sweep-json", "out/first.json", "--cuda-sweep-html", "out/first.html")
    first = Session("--cuda-sweep", *workers, *files, status=1)
    assert first.output.count("in 2 runs of 2 tests") == 1
    assert sorted(map(str, Path("out").iterdir())) == ["out/first.html", "out/first.json"]
    assert not Path("cufaultinj-reports").exists()
    report = json.loads(Path("out/first.json").read_text())
    assert (report["version"], report["outcome"], len(report["runs"])) == (3, "failed", 5)
    assert "test_it[&lt;a&gt;]" in Path("out/first.html").read_text()

    known = ("--cuda-sweep", *workers, "--cuda-sweep-baseline=out/first.json")
    assert "PASSED: 0 new findings and 2 known" in Session(*known, status=0).output
    write(
        "\n"
        + SUITE.format(cases=["b", "new"])
        + "\n    def test_other(): assert cuda.can_allocate()"
    )
    assert Session(*known, status=1).those("FAILED") == {"test_other"}


def test_markers_alone_are_summed_up_under_xdist():
    write("@pytest.mark.cuda_sweep\ndef test_it(): cuda.can_allocate()")
    assert Session("-p", "xdist.plugin", "-n", "1", status=0).fates == {"test_it": "passed"}


def test_a_session_that_stops_early_says_so():
    write(SUITE.format(cases=[1, 2]))
    report = Session("--cuda-sweep", "-x", status=1).report
    assert not report["complete"] and "cut short" in report["doubts"][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--cuda-sweep-json test_it.py", "is no sweep's report"),
        ("--cuda-sweep-html=test_it.py/page", "cannot write"),
        ("--cuda-sweep-json=a --cuda-sweep-html=a", "the other report"),
        ("--cuda-sweep-baseline=missing.json", "missing.json"),
        ("--cuda-sweep-calls=@aloc", "@alloc"),
        ('--cuda-sweep-calls={"call":"@alloc","times":2}', "chooses when"),
        ("--cuda-sweep-calls={", "--cuda-sweep"),
        ("--cuda-sweep-timeout=0", "seconds above 0"),
        ("--cuda-sweep-budget=soon", "--cuda-sweep-budget=soon: give a time"),
        ("--cuda-sweep-expect=wrong", "reported, recovered or both"),
        ("--cuda-sweep-only=first", "names no run"),
    ],
)
def test_bad_options_are_refused_before_any_test(options, words):
    write("def test_it(): note('ran')")
    source = Path("test_it.py").read_text()
    assert words in Session("--cuda-sweep", *options.split(), status=4).output
    assert not Path("notes").exists() and Path("test_it.py").read_text() == source


def test_a_machine_without_a_driver_is_refused_once(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    if subprocess.call([sys.executable, "-c", "import cuda"]) == 0:
        pytest.skip("this machine has one")
    Path("test_it.py").write_text("def test_it(): pass")
    output = Session("--cuda-sweep", "--cuda-sweep-json=report.json", status=4).output
    assert "no NVIDIA driver" in output and "add --cuda-sweep" not in output


def test_a_session_lists_only_a_few_objects_that_were_held_once():
    write("""
        kept = {}

        @pytest.mark.parametrize("n", range(12))
        def test_it(n):
            block = cuda.alloc(256 + n)
            if cuda.can_allocate() or kept.setdefault(n, block) != block:
                cuda.free(block)
    """)
    session = Session("--cuda-sweep", status=0)
    assert len(session.verdicts) == 12
    assert session.output.count("Too seldom to count as a leak") == 10


def test_a_report_does_not_overwrite_the_baseline():
    write(SUITE.format(cases=[1]))
    report = Session("--cuda-sweep", status=1).report
    again = Session(
        "--cuda-sweep", "--cuda-sweep-baseline=cufaultinj-reports/pytest.json", status=4
    )
    assert again.report == report


def test_a_report_of_release_0_2_0_serves_as_a_baseline_and_can_be_merged():
    stored = Path(__file__).resolve().parents[2] / "tests/fixtures/0.2.0"
    Path("test_stored.py").write_text((stored / "test_stored.py").read_text())
    session = Session("--cuda-sweep", f"--cuda-sweep-baseline={stored}/session.json", status=0)
    assert "0 new findings and 3 known" in session.output
    assert subprocess.call([COMMAND, "merge", "--json=all.json", stored / "session.json"]) == 1
    then, now = (json.loads(Path(it).read_text()) for it in (stored / "session.json", "all.json"))
    assert [it["verdict"] for it in now["runs"]] == [it["verdict"] for it in then["runs"]]
    for old, new in zip(then["runs"], now["runs"], strict=True):
        assert not old["cause"] or old.keys() <= new.keys()
