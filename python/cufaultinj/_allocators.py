"""How to make each framework give memory back to the driver. None is imported or started here."""

import gc
import sys
from typing import Any, ClassVar


class Allocator:
    """That of a framework which has started CUDA, for the length of a sweep."""

    is_pool: ClassVar[bool] = True
    """Whether it serves allocations from what it keeps, or only puts off its frees."""

    def __init__(self, module: Any) -> None:
        self.module = module

    @staticmethod
    def is_started(module: Any) -> bool:
        return True

    def release(self, devices: list[int]) -> None:
        """Frees what it keeps on these devices, which have contexts."""
        raise NotImplementedError


class _Torch(Allocator):
    _has_graphs = False

    @staticmethod
    def is_started(module: Any) -> bool:
        # Another thread may be importing it.
        return hasattr(module, "cuda") and bool(module.cuda.is_initialized())

    def release(self, devices: list[int]) -> None:
        graph = self.module.cuda.CUDAGraph
        # cuBLAS gets a workspace for each thread and stream, to which a captured graph may point.
        self._has_graphs = self._has_graphs or graph in map(type, gc.get_referrers(graph))
        if not self._has_graphs:
            self.module._C._cuda_clearCublasWorkspaces()
        self.module.cuda.empty_cache()
        if hasattr(self.module._C, "_host_emptyCache"):
            self.module._C._host_emptyCache()


class _CuPy(Allocator):
    @staticmethod
    def is_started(module: Any) -> bool:
        return hasattr(module, "get_default_pinned_memory_pool")

    def release(self, devices: list[int]) -> None:
        cuda = self.module.cuda
        pool = getattr(cuda.get_allocator(), "__self__", None)
        # Coming back to a device that has no context would make one.
        if isinstance(pool, cuda.MemoryPool) and cuda.runtime.getDevice() in devices:
            for device in devices:
                with cuda.Device(device):
                    pool.free_all_blocks()
        self.module.get_default_pinned_memory_pool().free_all_blocks()


class _Numba(Allocator):
    is_pool = False

    def release(self, devices: list[int]) -> None:
        for device in self.module.driver.list_devices():
            if context := device.primary_context:
                context.push()
                try:
                    getattr(context.memory_manager, "deallocations", []).clear()
                    context.deallocations.clear()
                finally:
                    context.pop()


_BY_MODULE = {"torch": _Torch, "cupy": _CuPy, "numba.cuda.cudadrv.driver": _Numba}


def started() -> list[tuple[type[Allocator], Any]]:
    """Each with its module."""
    found = [(kind, sys.modules.get(name)) for name, kind in _BY_MODULE.items()]
    # A test may have put a mock in a framework's place.
    real = [it for it in found if it[1] and type(it[1]).__module__ != "unittest.mock"]
    return [(kind, module) for kind, module in real if kind.is_started(module)]
