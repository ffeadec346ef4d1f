#!/usr/bin/env bash
# The Python scripts of docs/findings.md. Arguments pick among them. RMM_WHEELS may name a folder
# with RMM's wheels, if it is not installed.
set -u
# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash
export OMP_NUM_THREADS=1 XLA_PYTHON_CLIENT_PREALLOCATE=false CUFAULTINJ_REPORTS=$LOGS/findings
if [ -n "${RMM_WHEELS:-}" ]; then
  python3 -m pip install --quiet --no-index --no-deps --target "$work/site" "$RMM_WHEELS"/*.whl
  PYTHONPATH=$work/site:$PYTHONPATH
fi

show() {
  if [ "$1" = rmm_pool.py ] && ! python3 -c 'import rmm'; then
    echo "SKIPPED: rmm_pool (needs RMM)"
  else
    timeout 120 python3 "$1"
  fi
}

cd examples/findings || exit
[ $# -gt 0 ] || set -- *.py
side_by_side show "$@"
