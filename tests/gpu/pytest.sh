#!/usr/bin/env bash
# `pytest --cuda-sweep` finds the bugs of examples/pytest at their lines, and passes the mended step.
set -eu
if ! python3 -m pip show --quiet torch pytest-xdist; then
  echo "SKIPPED: the pytest plugin on a GPU (needs PyTorch and pytest-xdist)"
  exit 77
fi
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1
export PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-${TMPDIR:-/tmp}/cufaultinj-pycache}
exec python3 tests/gpu/pytest/sessions.py "$@"
