"""The tests of JAX's allocations and leaks are in ../pools."""

import jax
import numpy
from sweeps import MIB, passes

DATA = numpy.linspace(-1, 1, MIB, dtype="float32")
double = jax.jit(lambda data: data + data)


def doubled():
    return double(jax.device_put(DATA))


def test_a_correct_body_that_never_waits_passes():
    assert "reported" in passes(doubled, ["@poolAlloc", "@launch"], max_exceptions=1)
