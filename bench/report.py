"""Statistics, and tables in Markdown."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass
class Difference:
    """The median of paired differences, and half the width of its 95% confidence interval."""

    median: float
    error: float

    @staticmethod
    def between(values: list[float], baseline: list[float]) -> Difference:
        ordered = sorted(a - b for a, b in zip(values, baseline))
        # The interval of a median lies between two ranks, whatever the distribution.
        rank = max(0, int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))))
        return Difference(statistics.median(ordered), (ordered[-1 - rank] - ordered[rank]) / 2)

    def __str__(self) -> str:
        return f"{number(self.median)} ± {number(self.error)} ns"

    def against(self, target: float | None) -> list[str]:
        """The cells: measured, target, verdict."""
        if target is None:
            return [str(self), "", ""]
        noisy = " (within noise)" if abs(self.median - target) < self.error else ""
        return [str(self), f"{target:,} ns", verdict(self.median <= target) + noisy]


def number(value: float) -> str:
    return f"{round(value, 1) + 0.0:,.1f}" if abs(value) < 100 else f"{value:,.0f}"


def duration(ns: float) -> str:
    unit, size = ("ms", 1e6) if ns >= 1e6 else ("µs", 1e3) if ns >= 1e3 else ("ns", 1.0)
    return f"{number(ns / size)} {unit}"


def verdict(holds: bool) -> str:
    return "pass" if holds else "miss"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|", flush=True)
