#!/usr/bin/env bash
# Every fault and filter on PyTorch, CuPy and JAX. PYTEST_ADDOPTS="-k jax" picks cases.
set -eu
if ! python3 -m pip show --quiet torch jax pytest-xdist; then
  echo "SKIPPED: the framework tests (needs PyTorch, CuPy, JAX and pytest-xdist)"
  exit 77
fi
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
exec python3 -m pytest -p xdist.plugin -n "${FRAMEWORK_JOBS:-10}" -v --tb=short --show-capture=no --durations=5 tests/frameworks
