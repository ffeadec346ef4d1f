"""What the parts of the pytest plugin share in one process."""

import os
import sys
import tempfile
from collections.abc import Iterator
from typing import ClassVar

import pytest

PREFIX = "--cuda-sweep-"
FOLDER_KEY = "cufaultinj_folder"
# Before any test folder is put on it.
_PATH = list(sys.path)


def shared_options() -> Iterator[tuple[str, str, str]]:
    """The name, the value's name and the help of each option that every runner takes."""
    with open(os.path.join(os.path.dirname(__file__), "options.txt"), encoding="utf-8") as table:
        for line in table:
            usage, _, text = line.strip().partition(" | ")
            name, _, value = usage.partition(" ")
            yield name, value, text


class State:
    environment: ClassVar[dict[str, str]] = {}
    """As it is before any `conftest.py`, which a child loads again and so must not apply twice."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.sweeps_all = config.option.cuda_sweep or config.option.cuda_sweep_calls is not None
        self.worker: dict[str, object] | None = getattr(config, "workerinput", None)
        """In a worker of xdist: what its controller has told it."""
        name = f"cufaultinj-{os.urandom(8).hex()}"
        self.folder = str(
            (self.worker or {}).get(FOLDER_KEY, os.path.join(tempfile.gettempdir(), name))
        )
        """The same in all of the session's processes. It is made only when it is needed."""
        self.names: dict[pytest.Item, str] = {}
        """The tests' ids as collected, before xdist adds a group."""
        self.path = _PATH
        self.is_child = False
        """Whether this process only makes the runs of its parent's sweeps."""


STATE = pytest.StashKey[State]()
