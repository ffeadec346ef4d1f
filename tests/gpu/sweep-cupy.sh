#!/usr/bin/env bash
# Sweeps a CuPy program, and confirms each finding.
OMP_NUM_THREADS=1 exec python3 tests/gpu/sweep/confirm.py cupy-cuda13x solve_cupy.py
