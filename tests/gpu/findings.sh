#!/usr/bin/env bash
# The Python scripts of docs/findings.md. Arguments pick among them. RMM_WHEELS may name a folder
# with RMM's wheels, if it is not installed.
set -u
# shellcheck source=tests/gpu/python-env.bash
. tests/gpu/python-env.bash
export CUFAULTINJ_REPORTS=$LOGS/findings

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
