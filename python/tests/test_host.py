"""Sweeps in sessions and programs that are set up in unusual ways."""

from pathlib import Path

import pytest
from sessions import Session, write

TESTS = """
    def test_right(): cuda.can_allocate()
    def test_aborts(): cuda.can_allocate() or os.abort()
"""
VERDICTS = {"test_right": {"recovered"}, "test_aborts": {"crashed"}}


def verdicts(session):
    return {name: set(found) for name, found in session.verdicts.items()}


@pytest.mark.parametrize(
    "prelude",
    [
        "",
        # A thread keeps the child from forking its successors.
        "threading.Thread(target=threading.Event().wait, daemon=True).start()",
    ],
)
def test_a_session_that_ignores_sigchld_sees_a_crash(prelude):
    write(TESTS)
    Path("early.py").write_text(
        f"import signal, threading\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\n{prelude}"
    )
    session = Session("-p", "early", "--cuda-sweep", status=1)
    assert verdicts(session) == VERDICTS
    assert "SIGABRT" in session.output


def test_an_isolated_sweep_leaves_sigchld_ignored_and_sees_a_crash(script):
    script("""
        import os, signal, cuda, cufaultinj
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

        def body():
            ignored = next(it for it in open("/proc/self/status") if it.startswith("SigIgn"))
            assert int(ignored.split()[1], 16) >> signal.SIGCHLD - 1 & 1
            cuda.can_allocate() or os.abort()

        try:
            cufaultinj.sweep(body, isolated=True)
        except cufaultinj.SweepFailed as failed:
            assert [run.verdict for run in failed.report.runs] == ["crashed"]
        else:
            raise SystemExit("it passed")
    """)


def test_the_plugin_can_be_named_where_warnings_are_errors():
    write(TESTS)
    Path("pytest.ini").write_text("[pytest]\nfilterwarnings = error\n")
    assert verdicts(Session("--cuda-sweep", status=1)) == VERDICTS


def test_a_baseline_may_start_with_a_byte_order_mark():
    write(TESTS)
    Session("--cuda-sweep", "--cuda-sweep-json=first.json", status=1)
    Path("known.json").write_text(Path("first.json").read_text(), encoding="utf-8-sig")
    Session("--cuda-sweep", "--cuda-sweep-baseline=known.json", status=0)
