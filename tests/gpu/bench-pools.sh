#!/usr/bin/env bash
# What a rule on @poolAlloc adds to an allocation of PyTorch's, and how long a sweep of ResNet-18's
# pool places takes. Needs g++ and CUDA's headers.
set -u
# shellcheck source=tests/gpu/python-env.bash
. tests/gpu/python-env.bash
export CUFAULTINJ_REPORTS=$LOGS/pools-reports/bench PYTHONPATH=$ROOT/tests/gpu/python:$PYTHONPATH
python3 tests/gpu/pools/speed.py "$work"
