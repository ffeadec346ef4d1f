"""Power iteration on a stream of its own, then a sort."""

import cupy
import numpy

with cupy.cuda.Stream() as stream:
    matrix = cupy.asarray(numpy.random.default_rng(0).random((128, 128)))
    vector = cupy.ones(128)
    for _ in range(20):
        vector = matrix @ vector
        vector /= vector.sum()
    largest = cupy.sort(vector)[-3:]
    stream.synchronize()
    print(numpy.round(largest.get(), 6))
