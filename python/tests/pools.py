"""The stand-in pools of tests/standin/pools, and as much of PyTorch and CuPy as a sweep uses."""

import ctypes
import weakref
from contextlib import nullcontext
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object
from pathlib import Path
from types import SimpleNamespace as Namespace

import cuda

FOLDER = Path(__file__).resolve().parents[2] / "build/standin/pools"
SEGMENT = 2 << 20


class Block:
    def __init__(self, ptr):
        self.ptr = ptr


class Pool:
    """A block goes back to the pool when its object is dropped."""

    def __init__(self, call, file, kind=0):
        cuda.start()
        self.call, self.kind = call, kind
        self.library = ctypes.PyDLL(str(FOLDER / file))
        self.library.pool_alloc.restype = c_void_p
        self.library.pool_error.restype = c_char_p

    def alloc(self, size):
        if not (ptr := self.library.pool_alloc(c_size_t(size), c_int(self.kind))):
            raise MemoryError(self.library.pool_error().decode())
        block = Block(ptr)
        weakref.finalize(block, self.library.pool_free, c_void_p(ptr), self.kind)
        return block

    def free_all_blocks(self):
        self.library.pool_release()


class CuPyPool(Pool):
    def __init__(self, upstream=None):
        super().__init__("pool:cupy", "cupy/cuda/memory.so")
        self.upstream = upstream and upstream.library.pool_alloc
        self.library.pool_alloc.restype = py_object

    def alloc(self, size):
        block = self.library.pool_alloc(c_size_t(size), py_object(Block), self.upstream)
        own = c_void_p(None if self.upstream else block.ptr)
        weakref.finalize(block, self.library.pool_free, py_object(Block(block.ptr)), own)
        return block


POOLS = {
    "torch": lambda: Pool("pool:torch", "libc10_cuda.so"),
    "torch-async": lambda: Pool("pool:torch", "libc10_cuda.so", 1),
    "torch-pinned": lambda: Pool("pool:torch-pinned", "libtorch_cuda.so"),
    "cupy": CuPyPool,
    "xla": lambda: Pool("pool:xla", "xla_cuda_plugin.so"),
    "xla-pinned": lambda: Pool("pool:xla-pinned", "xla_cuda_plugin.so", 1),
    "rmm-arena": lambda: Pool("pool:rmm", "librmm.so"),
    "rmm-pool": lambda: Pool("pool:rmm", "librmm.so", 1),
}


def torch():
    pool, workspaces = POOLS["torch"](), []
    return Namespace(
        empty=pool.alloc,
        workspaces=workspaces,
        Tensor=type("Tensor", (), {}),
        default_generator=type("Generator", (), {"get_state": int, "set_state": id})(),
        _C=Namespace(_cuda_clearCublasWorkspaces=workspaces.clear),
        cuda=Namespace(
            is_initialized=cuda.is_started,
            default_generators=(),
            empty_cache=pool.free_all_blocks,
            CUDAGraph=type("CUDAGraph", (), {}),
        ),
    )


def cupy():
    pool = CuPyPool()
    return Namespace(
        empty=pool.alloc,
        get_default_pinned_memory_pool=lambda: Namespace(free_all_blocks=int),
        cuda=Namespace(
            MemoryPool=Pool,
            Device=nullcontext,
            get_allocator=lambda: pool.alloc,
            runtime=Namespace(getDevice=lambda: cuda.start() or 0),
        ),
    )
