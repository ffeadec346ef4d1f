"""Has each run of a sweep find the frameworks as the one before did, and watches their memory."""

import itertools
import os
import random
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _allocators
from ._allocators import Allocator, Stack
from ._native import step

_OURS = os.path.dirname(__file__) + os.sep


class _Watch:
    """Finds out which line a gauge's growth comes from."""

    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator
        self._runs = 0
        self._level = 0
        self._live = Counter[Stack]()
        # What a run without faults adds, as one does that fills a cache: in all, and by line.
        self._drift = 0
        self._kept = Counter[Stack]()
        self.unfilled = 0
        """How much of that the last run has not added."""

    def origin(self, learning: bool) -> list[dict[str, object]]:
        """After each run. The list of live blocks is slow, so it is read only after a change."""
        self._runs += 1
        growth, grown = self.allocator.live_bytes() - self._level, Counter[Stack]()
        # Blocks that each run replaces have their stacks once a whole run has been watched.
        if growth or self._runs <= 2:
            before, self._live = self._live, self.allocator.live_by_stack()
            self._level += growth
            grown = self._live - before
        if learning:
            self._drift, self._kept = (growth, grown) if growth > 0 else (0, Counter())
        self.unfilled = min(self._drift, sum((self._kept - grown).values()))
        more, by_line = growth - self._drift + self.unfilled, grown - self._kept
        stack = min(by_line, key=lambda it: abs(by_line[it] - more), default=())
        return [
            {"language": "python", "module": file, "offset": 0}
            | {"file": file, "line": line, "function": function}
            for file, line, function in itertools.takewhile(_is_theirs, stack)
        ]


def _is_theirs(frame: tuple[str, int, str]) -> bool:
    return not frame[0].startswith(_OURS)


class Frameworks:
    def __init__(self) -> None:
        self._watches: dict[type[Allocator], _Watch] = {}
        self._rewinds: dict[object, Callable[[], object]] = {}
        self._devices: list[int] = []
        self._has_run = False

    def _each(self) -> list[Allocator]:
        return [watch.allocator for watch in self._watches.values()]

    def synchronize(self) -> str | None:
        """Waits for every device in use. Gives the error of a dead context."""
        waited = step("synchronize")
        self._devices[:] = waited["devices"]
        error: str | None = waited["error"]
        return error

    def empty_caches(self) -> None:
        """So that allocations reach the driver, and all that is still held is in use."""
        if self.synchronize() or not self._devices:
            return
        for kind, module in _allocators.started():
            if kind not in self._watches:
                self._watches[kind] = _Watch(kind(module, self._devices))
            self._watches[kind].allocator.empty_cache()

    def rewind_generators(self) -> None:
        """Has each run draw the same random numbers."""
        is_first, self._has_run = not self._has_run, True
        if random not in self._rewinds:
            self._rewinds[random] = partial(random.setstate, random.getstate())
        if (numpy := sys.modules.get("numpy")) and numpy not in self._rewinds:
            self._rewinds[numpy] = partial(numpy.random.set_state, numpy.random.get_state(False))
        torch: Any = sys.modules.get("torch")
        for generator in (torch.default_generator, *torch.cuda.default_generators) if torch else ():
            if generator not in self._rewinds:
                # One that a run has made has been drawn from since its seed.
                if not is_first:
                    generator.manual_seed(generator.initial_seed())
                self._rewinds[generator] = partial(generator.set_state, generator.get_state())
        for rewind in self._rewinds.values():
            rewind()

    def levels(self) -> dict[str, int]:
        return {it.gauge: it.live_bytes() for it in self._each() if it.gauge}

    def evidence(self, learning: bool) -> dict[str, object]:
        """What the library needs to judge a run's memory."""
        return {
            "pools": [pool for it in self._each() if (pool := it.pool())],
            "origins": {it.allocator.gauge: it.origin(learning) for it in self._watches.values()},
        }

    def unfilled(self) -> dict[str, int]:
        """After `evidence`: what clean runs add to each gauge, and this run has not."""
        return {it.allocator.gauge: it.unfilled for it in self._watches.values()}

    def close(self) -> None:
        for allocator in self._each():
            allocator.close()
