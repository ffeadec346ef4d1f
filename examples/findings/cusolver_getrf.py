"""cuSOLVER reports success for an LU factorisation whose kernel was not launched."""

import jax
import numpy

import cufaultinj

matrix = numpy.ones((24, 24), "float32") + 24 * numpy.eye(24, dtype="float32")
factor = jax.jit(lambda matrix: jax.lax.linalg.lu(matrix)[0])

with cufaultinj.fault("@launch", kernel="*getrf_pivot*", code="cudaErrorMemoryAllocation"):
    factors = numpy.asarray(factor(matrix))

assert not numpy.allclose(factors, factor(matrix))
