#!/usr/bin/env bash
# Sweeps of ResNet-18. BENCH_PARTS may name some of: process preload inside.
export CUFAULTINJ_REPORTS=$LOGS/python-reports
# shellcheck disable=SC2086
exec python3 tests/gpu/python/bench.py "$ROOT/dist/cufaultinj" ${BENCH_PARTS:-}
