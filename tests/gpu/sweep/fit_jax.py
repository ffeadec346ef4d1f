"""Fits a line by gradient descent."""

import jax
import numpy


@jax.jit
def step(slope, x, y):
    return slope - 0.5 * jax.grad(lambda s: ((s * x - y) ** 2).mean())(slope)


x = numpy.linspace(0, 1, 1024, dtype=numpy.float32)
slope, x, y = jax.device_put((numpy.float32(0), x, 3 * x), jax.devices("gpu")[0])
for _ in range(20):
    slope = step(slope, x, y)
print(f"slope {float(slope):.4f}")
