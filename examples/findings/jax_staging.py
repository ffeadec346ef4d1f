"""JAX copies an upload into pinned memory without checking that it has got any."""

import jax
import numpy
import pytest

import cufaultinj


def upload() -> None:
    jax.device_put(numpy.ones(1 << 20, "float32")).block_until_ready()


with pytest.raises(cufaultinj.SweepFailed) as failed:
    cufaultinj.sweep(upload, "pool:xla-pinned", isolated=True)

assert any("SIGSEGV" in finding.reason for finding in failed.value.report.findings)
