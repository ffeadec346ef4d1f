"""What a sweep found."""

import functools
import html
import json
from pathlib import Path
from typing import Any, Literal

from ._records import Record


class SweepRun(Record):
    """One place and burst: a row of the JSON report."""

    verdict: str
    reason: str
    cause: str | None
    """What a finding shares with those that look like the same bug."""
    call: str
    burst: int
    stack: list[dict[str, Any]]
    leaks: list[dict[str, Any]]
    difference: dict[str, Any] | None
    output: str
    flaky: bool
    known: bool
    seconds: float
    reproduce: str

    def __repr__(self) -> str:
        return f"<{self.verdict} at {self.call}: {self.reason}>"


class SweepReport:
    """`str` gives it as text, and a notebook shows its page."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self.summary = summary
        self.outcome: Literal["passed", "failed", "inconclusive"] = summary["outcome"]
        self.json_file = Path(summary["jsonFile"])
        self.html_file = Path(summary["htmlFile"])

    @functools.cached_property
    def _parsed(self) -> Any:
        return json.loads(self.to_json())

    @property
    def runs(self) -> list[SweepRun]:
        """In the order in which the body reaches their places."""
        return [SweepRun(row) for row in self._parsed["runs"]]

    @property
    def findings(self) -> list[SweepRun]:
        """The runs that fail the sweep: the findings that no baseline has."""
        return [SweepRun(self._parsed["runs"][at]) for at in self.summary["findings"]]

    @property
    def doubts(self) -> list[str]:
        """Why the sweep proves less than it should, each with what to do."""
        return list(self._parsed["doubts"])

    def to_json(self) -> str:
        """The JSON report. A file that holds it serves as a baseline."""
        return str(self.summary["json"])

    def __repr__(self) -> str:
        return str(self.summary["text"])

    def _repr_html_(self) -> str | None:
        try:
            page = self.html_file.read_text(encoding="utf-8")
        except OSError:
            return None
        # Without a base, the page's links to its own runs would load the notebook.
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="cufaultinj sweep" sandbox="allow-scripts" '
            f'style="width:100%;height:36em;border:0" srcdoc="{html.escape(page)}"></iframe>'
        )


class SweepFailed(AssertionError):
    """A sweep has findings, or is inconclusive."""

    def __init__(self, report: SweepReport) -> None:
        super().__init__(report)
        self.report = report
