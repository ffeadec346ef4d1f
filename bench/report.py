"""Statistics, and tables in Markdown."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Sequence


def added(values: list[float], baseline: list[float]) -> str:
    """The median of paired differences, and half the width of its 95% confidence interval."""
    ordered = sorted(a - b for a, b in zip(values, baseline))
    # The interval of a median lies between two ranks, whatever the distribution.
    rank = max(0, int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))))
    error = (ordered[-1 - rank] - ordered[rank]) / 2
    return f"{number(statistics.median(ordered))} ± {number(error)}"


def number(value: float) -> str:
    return f"{round(value, 1) + 0.0:,.1f}" if abs(value) < 100 else f"{value:,.0f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(cells), "|", flush=True)
