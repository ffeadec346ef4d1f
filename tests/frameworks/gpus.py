"""The same few operations on PyTorch, CuPy and JAX, which are imported only when used."""

import gc

MIB = 1 << 20
# JAX's default allocator rounds sizes up and never frees; this one passes requests on as they are.
EXACT_JAX_ALLOCATOR = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}


class Gpu:
    def warm_up(self):
        """Loads every kernel now, so that a later rule sees only the operation under test."""
        import numpy

        self.x = self.upload(numpy.full(1024, 3, dtype="float32"))
        self.add()
        self.multiply()

    def add(self):
        assert (self.download(self.x + self.x) == 6).all()

    def multiply(self):
        assert (self.download(self.x * self.x) == 9).all()

    def release(self):
        """Gives unused memory back to the driver."""
        gc.collect()


class Torch(Gpu):
    add_kernel = "*at::native::*add*"
    library = "*libtorch_cuda*"

    def __init__(self):
        import torch

        self.torch = torch
        self.out_of_memory = (torch.OutOfMemoryError, "out of memory")
        self.warm_up()

    def upload(self, array):
        return self.torch.from_numpy(array).cuda()

    def download(self, array):
        return array.cpu().numpy()

    def copy(self, array):
        return array.clone()

    def allocate(self, size):
        return self.torch.empty(size, dtype=self.torch.uint8, device="cuda")

    def release(self):
        super().release()
        self.torch.cuda.empty_cache()

    def usable_memory(self):
        return self.torch.cuda.mem_get_info()[1]

    def add_through_graph(self):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            total = self.x + self.x
        graph.replay()
        return self.download(total)


class CuPy(Gpu):
    add_kernel = "cupy_add*"
    library = "*cupy*"

    def __init__(self):
        import cupy

        self.cupy = cupy
        self.out_of_memory = (cupy.cuda.memory.OutOfMemoryError, "Out of memory")
        self.warm_up()

    def upload(self, array):
        return self.cupy.asarray(array)

    def download(self, array):
        return array.get()

    def copy(self, array):
        target = self.cupy.empty_like(array)
        self.cupy.copyto(target, array)
        return target

    def allocate(self, size):
        return self.cupy.empty(size, dtype="uint8")

    def release(self):
        super().release()
        self.cupy.get_default_memory_pool().free_all_blocks()

    def usable_memory(self):
        return self.cupy.cuda.runtime.memGetInfo()[1]

    def add_through_graph(self):
        total = self.cupy.empty_like(self.x)
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            self.cupy.add(self.x, self.x, out=total)
            graph = stream.end_capture()
            graph.launch(stream)
            stream.synchronize()
        return self.download(total)


class Jax(Gpu):
    add_kernel = "*add*"
    library = "*xla_cuda_plugin*"
    # JAX raises a ValueError or a JaxRuntimeError, depending on where it notices.
    out_of_memory = (Exception, "RESOURCE_EXHAUSTED")

    def __init__(self):
        import jax

        self.jax = jax
        self.warm_up()

    def upload(self, array):
        return self.jax.device_put(array).block_until_ready()

    def download(self, array):
        return self.jax.device_get(array)

    def copy(self, array):
        return self.jax.device_put(array, may_alias=False).block_until_ready()

    def allocate(self, size):
        return self.jax.numpy.zeros(size, dtype="uint8").block_until_ready()

    def usable_memory(self):
        return self.jax.devices()[0].memory_stats()["bytes_limit"]


FRAMEWORKS = {"torch": Torch, "cupy": CuPy, "jax": Jax}
