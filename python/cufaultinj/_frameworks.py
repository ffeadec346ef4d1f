"""Has each run of a sweep find the frameworks as the one before did."""

import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _allocators
from ._allocators import Allocator
from ._native import step


class Frameworks:
    def __init__(self, empties_pools: bool) -> None:
        """The pools are emptied for a sweep that can fail only what reaches the driver."""
        self._empties_pools = empties_pools
        self._allocators: dict[type[Allocator], Allocator] = {}
        self._rewinds: dict[object, Callable[[], object]] = {}
        self._has_run = False

    def release_memory(self) -> None:
        """Waits for every device in use, and then has the frameworks free what they keep."""
        waited = step("synchronize")
        if waited["error"] or not waited["devices"]:
            return
        for kind, module in _allocators.started():
            if self._empties_pools or not kind.is_pool:
                self._allocators.setdefault(kind, kind(module)).release(waited["devices"])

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
