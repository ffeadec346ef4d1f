"""Makes the runs of a sweep's child count in coverage.py, if that is measuring its parent."""

import glob
import os
import sys
import time
from typing import Any

_FILE = "coverage"
# A save that takes longer than this comes after only some of the runs.
_QUICK_SECONDS = 0.02


def _measuring() -> Any:
    module: Any = sys.modules.get("coverage")
    return module.Coverage.current() if hasattr(module, "Coverage") else None


def settings() -> object:
    """In the parent: what a child needs to measure the same code in the same way, or None."""
    return getattr(_measuring(), "config", None)


def add_runs(folder: str) -> None:
    """In the parent: adds what its children have saved in this folder to its own data."""
    for path in glob.glob(os.path.join(glob.escape(folder), f"{_FILE}.*[0-9]")):
        theirs = sys.modules["coverage"].CoverageData(path)
        theirs.read()
        _measuring().get_data().update(theirs)


class Recorder:
    """In a child. It saves as it goes, since any run may end the process."""

    def __init__(self, config: Any, folder: str) -> None:
        import coverage

        self._coverage: Any = coverage.Coverage(config_file=False, data_suffix=False)
        config.data_file = os.path.join(folder, f"{_FILE}.{os.getpid()}")
        config.parallel, config.sigterm, config.patch = False, False, []
        config.disable_warnings = [
            "no-data-collected",
            "module-not-imported",
            "module-not-measured",
        ]
        self._coverage.config = config
        self._coverage.start()
        self._next_save = 0.0

    def save(self, *, now: bool = False) -> None:
        started = time.monotonic()
        if now or started >= self._next_save:
            self._coverage.save()
            taken = time.monotonic() - started
            self._next_save = started + (10 * taken if taken > _QUICK_SECONDS else 0)
