"""JAX may compute on an array whose upload has failed, and give the result with no error."""

from contextlib import suppress

import jax
import numpy

import cufaultinj

ones, sort = numpy.ones(50_000, "float32"), jax.jit(jax.numpy.sort)


def is_wrong(fill: int) -> bool:
    with cufaultinj.fault("cuMemcpyHtoDAsync", times=1), suppress(RuntimeError, ValueError):
        return bool(numpy.asarray(sort(jax.device_put(ones * fill)))[0] != fill)
    return False


assert numpy.asarray(sort(jax.device_put(ones)))[0] == 1
# It depends on whether the computation is queued before the upload's thread fails.
assert any(is_wrong(fill) for fill in range(2, 200))
