#!/usr/bin/env bash
# The Python package on PyTorch, CuPy, JAX and Numba, side by side. Name parts to run only those.
set -u
# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 CUFAULTINJ_TEST_BACKEND=gpu OMP_NUM_THREADS=1
export JAX_PLATFORMS=cuda XLA_PYTHON_CLIENT_ALLOCATOR=platform XLA_PYTHON_CLIENT_PREALLOCATE=false
export CUFAULTINJ_REPORTS=$LOGS/python-reports

pytest=(-m pytest -p no:cacheprovider -vs --tb=short --durations=3)
run() {
  local arguments=("${pytest[@]}" "tests/gpu/python/test_$1.py")
  [ "$1" != values ] || arguments=("${pytest[@]}" python/tests/test_values.py)
  # SIGABRT makes Python print where each thread hangs.
  timeout -s ABRT -k 2 "${PYTHON_SECONDS:-42}" python3 -X faulthandler "${arguments[@]}"
}

[ $# -gt 0 ] || set -- torch profiler cupy jax numba values
side_by_side run "$@"
