#!/usr/bin/env bash
# The Python package on PyTorch, CuPy, JAX and Numba, side by side. Name parts to run only those.
set -u
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 CUFAULTINJ_TEST_BACKEND=gpu OMP_NUM_THREADS=1
export JAX_PLATFORMS=cuda XLA_PYTHON_CLIENT_ALLOCATOR=platform XLA_PYTHON_CLIENT_PREALLOCATE=false
export CUFAULTINJ_REPORTS=$LOGS/python-reports

pytest=(-m pytest -p no:cacheprovider -vs --tb=short --durations=3)
run() {
  local arguments=("${pytest[@]}" "tests/gpu/python/test_$1.py")
  case $1 in
    adamw) arguments=(examples/recipes/adamw_retry.py) ;;
    values) arguments=("${pytest[@]}" python/tests/test_values.py) ;;
  esac
  # SIGABRT makes Python print where each thread hangs.
  timeout -s ABRT -k 2 "${PYTHON_SECONDS:-42}" python3 -X faulthandler "${arguments[@]}"
}

[ $# -gt 0 ] || set -- torch profiler adamw cupy jax numba values
declare -A pids
for part; do
  run "$part" >"$work/$part.log" 2>&1 &
  pids[$part]=$!
done

failed=()
for part; do
  wait "${pids[$part]}" || failed+=("$part")
  echo "== $part"
  cat "$work/$part.log"
done
echo "failed: ${failed[*]:-none}"
[ ${#failed[@]} = 0 ]
