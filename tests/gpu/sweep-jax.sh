#!/usr/bin/env bash
# Sweeps a JAX program, and confirms each finding. By default each JAX takes most of the card.
export XLA_PYTHON_CLIENT_PREALLOCATE=false OMP_NUM_THREADS=1
exec python3 tests/gpu/sweep/confirm.py jax fit_jax.py
