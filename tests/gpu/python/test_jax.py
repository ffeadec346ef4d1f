"""With XLA_PYTHON_CLIENT_ALLOCATOR=platform."""

import jax
import numpy
import pytest
from sweeps import MIB, assert_leaks_at, finds, passes

import cufaultinj

DATA = numpy.linspace(-1, 1, MIB, dtype="float32")
double = jax.jit(lambda data: data + data)


def doubled():
    return double(jax.device_put(DATA))


def test_a_correct_body_that_never_waits_passes():
    assert "reported" in passes(doubled, ["@alloc", "@launch"], max_exceptions=1)


def test_a_block_fails_an_allocation():
    with cufaultinj.fault("@alloc"), pytest.raises(Exception, match="RESOURCE_EXHAUSTED"):
        doubled().block_until_ready()


def test_a_leak_is_found_at_its_line():
    pending = []

    def body():
        pending.append(jax.device_put(DATA[:16]).block_until_ready())
        doubled().block_until_ready()
        pending.pop()

    assert_leaks_at(body, "DATA[:16]")


def test_a_wrong_fallback_is_found():
    def body():
        try:
            return doubled().block_until_ready()
        except (ValueError, RuntimeError):
            return DATA

    assert {finding.verdict for finding in finds(body, "@alloc")} == {"wrong"}
