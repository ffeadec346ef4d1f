#!/usr/bin/env bash
# The Python package on PyTorch, CuPy, JAX and Numba, side by side. Name parts to run only those.
set -u
# shellcheck source=tests/gpu/python-env.bash
. tests/gpu/python-env.bash
export CUFAULTINJ_TEST_BACKEND=gpu JAX_PLATFORMS=cuda CUFAULTINJ_REPORTS=$LOGS/python-reports

pytest=(-m pytest -p no:cacheprovider -vs --tb=short --durations=3)
run() {
  local arguments=("${pytest[@]}" "tests/gpu/python/test_$1.py")
  [ "$1" != values ] || arguments=("${pytest[@]}" python/tests/test_values.py)
  # SIGABRT makes Python print where each thread hangs.
  timeout -s ABRT -k 2 "${PYTHON_SECONDS:-42}" python3 -X faulthandler "${arguments[@]}"
}

[ $# -gt 0 ] || set -- torch profiler cupy jax numba values
side_by_side run "$@"
