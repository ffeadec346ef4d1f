"""A session's one summary and report."""

import os
import shlex
from typing import Any

import pytest

from ._native import step
from ._plugin_items import sweep_settings
from ._sweep import reports_folder


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self.tests: list[object] = []
        """Each one's name and fate, as the library takes them."""
        self._config = config
        self._is_checked = False
        self._result: dict[str, str] = {}
        option, started = config.option, config.invocation_params
        files = {"json": option.cuda_sweep_json, "html": option.cuda_sweep_html}
        if not any(files.values()):
            folder = reports_folder()
            files = {kind: os.path.join(folder, f"pytest.{kind}") for kind in files}
        files["baseline"] = option.cuda_sweep_baseline
        self._suite = {
            "command": shlex.join(["pytest", *map(str, started.args)]),
            "directory": config.rootpath,
            **{kind: started.dir / file for kind, file in files.items() if file},
        }

    def check(self) -> None:
        self._is_checked = True
        try:
            settings = sweep_settings(self._config)
            # Without a driver, each test would fail with the same words.
            step("probe", rule=settings["rule"])
            step("probed")
            step("checkSuite", suite=self._suite, settings=settings)
        except (ValueError, RuntimeError) as refusal:
            self._suite = {}
            raise pytest.UsageError(f"--cuda-sweep: {refusal}") from None

    def end(self, session: pytest.Session) -> None:
        try:
            # With markers alone, nobody knew at the start that there would be a report.
            if not self._is_checked:
                self.check()
        except pytest.UsageError as refusal:
            self._result = {"outcome": "inconclusive", "text": str(refusal)}
        if self._suite:
            is_whole = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
            why = session.shouldstop or session.shouldfail
            doubt = None
            if why or not (is_whole or session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED):
                doubt = f"the session was cut short: {why or 'it was interrupted'}"
            self._result = step("endSuite", suite=self._suite, tests=self.tests, doubt=doubt)
        if self._result.get("outcome") != "passed" and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def show(self, terminal: Any) -> None:
        if self._result:
            has_passed = self._result["outcome"] == "passed"
            terminal.section("cuda sweep", green=has_passed, red=not has_passed)
            terminal.line(self._result["text"])
