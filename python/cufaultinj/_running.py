"""The script or test that is running, which an isolated sweep's child may have to run again."""

from collections.abc import Callable
from typing import Any

Awaited = tuple[list[bytes | None], str]
"""A sweep: the parent's `sweeps` up to it, and the line that calls it with its body's name."""

Starter = Callable[[Any, Awaited], object]
"""Has these `Children` come to that sweep, and gives their errand."""


class Running:
    def __init__(self, again: Starter | None = None) -> None:
        self.again = again
        """Set for a test."""
        self.sweeps: list[bytes | None] = []
        """The summary of each of its sweeps, compressed; None for one that has come to none."""
        self.awaited: Awaited | None = None
        """In a child that runs it again."""


current = Running()
