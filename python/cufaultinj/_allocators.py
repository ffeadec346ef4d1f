"""How each framework keeps device memory. None is imported or started here."""

import gc
import itertools
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

Stack = tuple[tuple[str, int, str], ...]
"""Files, lines and functions, nearest first."""

_FRAMES = 32


class Allocator:
    """That of a framework which has started CUDA on these devices, for the length of a sweep."""

    gauge: ClassVar[str] = ""
    hint: ClassVar[str] = ""

    def __init__(self, module: Any, devices: list[int]) -> None:
        self.module = module
        self.devices = devices

    @staticmethod
    def is_started(module: Any) -> bool:
        return True

    def pool(self) -> str | None:
        """A part of the path of the library whose objects `live_bytes` answers for, if in use."""
        return None

    def live_bytes(self) -> int:
        return 0

    def live_by_stack(self) -> Counter[Stack]:
        return Counter()

    def empty_cache(self) -> None:
        pass

    def close(self) -> None:
        pass


class _Torch(Allocator):
    gauge = "PyTorch's live bytes"
    hint = "PyTorch's cache may have served the allocations: call torch.cuda.empty_cache() first."

    def __init__(self, module: Any, devices: list[int]) -> None:
        super().__init__(module, devices)
        self._has_graphs = False
        native = module.cuda.get_allocator_backend() == "native"
        self._records = native and not module._C._cuda_isHistoryEnabled()
        if self._records:
            module.cuda.memory._record_memory_history("state", context="state", stacks="python")

    @staticmethod
    def is_started(module: Any) -> bool:
        # Another thread may be importing it.
        return hasattr(module, "cuda") and bool(module.cuda.is_initialized())

    def _total(self, name: str, moment: str) -> int:
        cuda = self.module.cuda
        if cuda.get_allocator_backend() not in ("native", "cudaMallocAsync"):
            return 0
        stats = map(cuda.memory.memory_stats_as_nested_dict, self.devices)
        return sum(it[name]["all"][moment] for it in stats)

    def pool(self) -> str | None:
        return "/libc10_cuda.so" if self._total("reserved_bytes", "peak") else None

    def live_bytes(self) -> int:
        # What was asked for: the size of the block that serves it depends on the cache.
        is_native = self.module.cuda.get_allocator_backend() == "native"
        return self._total("requested_bytes" if is_native else "allocated_bytes", "current")

    def live_by_stack(self) -> Counter[Stack]:
        live = Counter[Stack]()
        for segment in self.module.cuda.memory_snapshot() if self._records else ():
            for block in segment["blocks"]:
                if block["state"] == "active_allocated":
                    frames = block.get("frames", ())[:_FRAMES]
                    stack = tuple((it["filename"], it["line"], it["name"]) for it in frames)
                    live[stack] += block["requested_size"]
        return live

    def empty_cache(self) -> None:
        graph = self.module.cuda.CUDAGraph
        # cuBLAS gets a workspace for each thread and stream, to which a captured graph may point.
        # The search for one is slow, and with no live bytes there is no workspace.
        if not self._has_graphs and (self.live_bytes() or not self.pool()):
            self._has_graphs = graph in map(type, gc.get_referrers(graph))
        if not self._has_graphs:
            self.module._C._cuda_clearCublasWorkspaces()
        self.module.cuda.empty_cache()
        if hasattr(self.module._C, "_host_emptyCache"):
            self.module._C._host_emptyCache()

    def close(self) -> None:
        if self._records:
            self.module.cuda.memory._record_memory_history(None)


class _CuPy(Allocator):
    gauge = "CuPy's live bytes"
    hint = (
        "CuPy's pool may have served the allocations: "
        "call cupy.get_default_memory_pool().free_all_blocks() first."
    )

    def __init__(self, module: Any, devices: list[int]) -> None:
        super().__init__(module, devices)
        self._live: dict[int, tuple[Stack, int]] = {}
        methods = {"malloc_postprocess": self._made, "free_postprocess": self._freed}
        self._hook = type("Hook", (module.cuda.MemoryHook,), {"name": "cufaultinj", **methods})()
        self._hook.__enter__()

    def _made(self, mem_ptr: int, mem_size: int, **_: object) -> None:
        frames = itertools.islice(traceback.walk_stack(sys._getframe(1)), _FRAMES)
        stack = tuple((it.f_code.co_filename, line, it.f_code.co_name) for it, line in frames)
        if mem_ptr:
            self._live[mem_ptr] = (stack, mem_size)

    def _freed(self, mem_ptr: int, **_: object) -> None:
        self._live.pop(mem_ptr, None)

    @staticmethod
    def is_started(module: Any) -> bool:
        return hasattr(module, "get_default_pinned_memory_pool")

    def _pools(self) -> Iterator[Any]:
        """The pool in use, with each device current in turn."""
        cuda = self.module.cuda
        pool = getattr(cuda.get_allocator(), "__self__", None)
        if not isinstance(pool, cuda.MemoryPool):
            return
        # Coming back to a device that has no context would make one.
        if cuda.runtime.getDevice() in self.devices:
            for device in self.devices:
                with cuda.Device(device):
                    yield pool

    def pool(self) -> str | None:
        return "/cupy/cuda/memory." if list(self._pools()) else None

    def live_bytes(self) -> int:
        return sum(pool.used_bytes() for pool in self._pools())

    def live_by_stack(self) -> Counter[Stack]:
        live = Counter[Stack]()
        for stack, size in list(self._live.values()):
            live[stack] += size
        return live

    def empty_cache(self) -> None:
        for pool in self._pools():
            pool.free_all_blocks()
        self.module.get_default_pinned_memory_pool().free_all_blocks()

    def close(self) -> None:
        self._hook.__exit__(None, None, None)


class _Jax(Allocator):
    gauge = "JAX's live bytes"
    hint = (
        "JAX's pool, which cannot be emptied, may have served the allocations: "
        "set XLA_PYTHON_CLIENT_ALLOCATOR=platform before JAX starts."
    )

    @staticmethod
    def is_started(module: Any) -> bool:
        return "cuda" in getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", ())

    def pool(self) -> str | None:
        # It frees memory, streams and events later and on threads of its own.
        return "/xla_cuda_plugin"

    def live_bytes(self) -> int:
        return sum(array.nbytes for array in self.module.live_arrays("cuda"))

    def live_by_stack(self) -> Counter[Stack]:
        live = Counter[Stack]()
        for array in self.module.live_arrays("cuda"):
            frames = array.traceback.frames[:_FRAMES] if array.traceback else ()
            stack = tuple((it.file_name, it.line_num, it.function_name) for it in frames)
            live[stack] += array.nbytes
        return live


class _Numba(Allocator):
    """It has no pool, but puts off its frees."""

    def empty_cache(self) -> None:
        for device in self.module.driver.list_devices():
            if context := device.primary_context:
                context.push()
                try:
                    getattr(context.memory_manager, "deallocations", []).clear()
                    context.deallocations.clear()
                finally:
                    context.pop()


_BY_MODULE = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax, "numba.cuda.cudadrv.driver": _Numba}


def started() -> list[tuple[type[Allocator], Any]]:
    """Each with its module."""
    found = [(kind, sys.modules.get(name)) for name, kind in _BY_MODULE.items()]
    # A test may have put a mock in a framework's place.
    real = [it for it in found if it[1] and type(it[1]).__module__ != "unittest.mock"]
    return [(kind, module) for kind, module in real if kind.is_started(module)]
