#!/usr/bin/env bash
# Every recipe that `failures` does not run, all at once.
set -u
# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash
export CUDA_INJECTION64_PATH=$ROOT/dist/libcufaultinj.so
export CUDA_HOME=${CUDA_HOME:-$(dirname "$(readlink -f "$(command -v nvcc)")")/..}

cook() {
  case $1 in
    hello) hello/run.sh "$ROOT/dist/cufaultinj" ;;
    gtest) if pkg-config --exists gtest_main; then timeout 120 gtest/run.sh; else echo "SKIPPED: gtest (needs gtest)"; fi ;;
    *.py) timeout 120 python3 -uXfaulthandler "recipes/$1" ;;
    *) timeout 120 "recipes/$1/run.sh" ;;
  esac
}

cd examples || exit
side_by_side cook hello gtest fatal_or_oom mpi_worker denied_gpus {ecc_training,slow_gpu,flipped_bit}.py
