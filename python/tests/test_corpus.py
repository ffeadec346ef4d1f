import shutil
from pathlib import Path

from sessions import Session


def test_no_correct_test_of_the_corpus_is_failed():
    shutil.copy(Path(__file__).parents[2] / "tests/corpus/pytest/test_correct.py", ".")
    session = Session("--cuda-sweep", status=0)
    assert set(session.fates.values()) == {"passed"}
    assert all("reported" in verdicts for verdicts in session.verdicts.values())
