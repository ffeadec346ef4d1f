"""As much of PyTorch and CuPy as a sweep uses, over a small caching allocator."""

import ctypes
import shutil
import sys
import traceback
import weakref
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace as Namespace

import cuda

SEGMENT = 2 << 20
CALLER = Path(__file__).resolve().parents[2] / "build/standin/lib/libcaller.so"


class Pool:
    """Small blocks share segments. It calls the driver from a native library with this path."""

    def __init__(self, library):
        library.parent.mkdir(parents=True, exist_ok=True)
        self.through = ctypes.CDLL(shutil.copy(CALLER, library)).call_through
        self.through.restype = ctypes.c_long
        self.segments, self.blocks, self.hooks = {}, {}, []

    def grow(self, size):
        @ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_void_p)
        def allocate(_):
            try:
                return cuda.alloc(size)
            except cuda.Error:
                return 0

        if segment := self.through(allocate, None):
            self.segments[segment] = size
        return segment

    def fits(self, segment, size):
        used = sum(it.size for it in self.blocks.values() if it.segment == segment)
        return max(size, SEGMENT) == self.segments[segment] >= used + size

    def malloc(self, size):
        segment = next((it for it in self.segments if self.fits(it, size)), None)
        segment = segment or self.grow(max(size, SEGMENT))
        if not segment:
            self.free_all_blocks()
            segment = self.grow(max(size, SEGMENT))
        if not segment:
            raise MemoryError
        block = type("Block", (), {})()
        stack = traceback.walk_stack(sys._getframe(1))
        frames = [
            {"filename": it.f_code.co_filename, "line": line, "name": it.f_code.co_name}
            for it, line in stack
        ]
        self.blocks[id(block)] = Namespace(segment=segment, size=size, frames=frames)
        weakref.finalize(block, self.free, id(block))
        return block

    def free(self, key):
        del self.blocks[key]
        for hook in self.hooks:
            hook.free_postprocess(mem_ptr=key, device_id=0)

    def free_all_blocks(self):
        for segment in self.segments.keys() - {it.segment for it in self.blocks.values()}:
            del self.segments[segment]
            cuda.free(segment)

    def used_bytes(self):
        return sum(block.size for block in self.blocks.values())


def torch(folder):
    pool, workspaces, history = Pool(folder / "libc10_cuda.so"), [], []

    def snapshot():
        blocks = [
            {"state": "active_allocated", "requested_size": it.size, "frames": it.frames}
            for it in pool.blocks.values()
        ]
        return [{"blocks": blocks}]

    def stats(device):
        live, reserved = {"current": pool.used_bytes()}, {"peak": SEGMENT}
        return {"requested_bytes": {"all": live}, "reserved_bytes": {"all": reserved}}

    return Namespace(
        pool=pool,
        workspaces=workspaces,
        history=history,
        empty=pool.malloc,
        Tensor=type("Tensor", (), {}),
        default_generator=type("Generator", (), {"get_state": int, "set_state": id})(),
        _C=Namespace(_cuda_isHistoryEnabled=bool, _cuda_clearCublasWorkspaces=workspaces.clear),
        cuda=Namespace(
            is_initialized=cuda.is_started,
            default_generators=(),
            get_allocator_backend=lambda: "native",
            empty_cache=pool.free_all_blocks,
            memory_snapshot=snapshot,
            CUDAGraph=type("CUDAGraph", (), {}),
            memory=Namespace(
                memory_stats_as_nested_dict=stats,
                _record_memory_history=lambda enabled, **_: history.append(enabled),
            ),
        ),
    )


def cupy(folder):
    pool = Pool(folder / "cupy/cuda/memory.so")

    class MemoryHook:
        def __enter__(self):
            pool.hooks.append(self)

        def __exit__(self, *_):
            pool.hooks.remove(self)

    def empty(size):
        block = pool.malloc(size)
        for hook in pool.hooks:
            hook.malloc_postprocess(mem_ptr=id(block), mem_size=size, device_id=0)
        return block

    return Namespace(
        pool=pool,
        empty=empty,
        get_default_pinned_memory_pool=lambda: Namespace(free_all_blocks=int),
        cuda=Namespace(
            MemoryHook=MemoryHook,
            MemoryPool=Pool,
            Device=nullcontext,
            get_allocator=lambda: pool.malloc,
            runtime=Namespace(getDevice=lambda: cuda.start() or 0),
        ),
    )
