#!/usr/bin/env bash
# The scenarios with the runtime and CUPTI of CUDA 12.8 or later. They raise one GPU exception.
#   CUDA12_PROGRAMS  the folder of `make gpu-scenarios NVCC=<CUDA 12's nvcc> GPU=<folder>`
#   CUDA12_CUPTI     libcupti.so.12
if [ -z "${CUDA12_PROGRAMS:-}" ] || [ -z "${CUDA12_CUPTI:-}" ]; then
  echo "SKIPPED: the scenarios on CUDA 12 (needs CUDA12_PROGRAMS and CUDA12_CUPTI)"
  exit 77
fi
export CUFAULTINJ_TEST_BACKEND=gpu RUST_BACKTRACE=0
export CUFAULTINJ_TEST_PROGRAMS=$CUDA12_PROGRAMS CUFAULTINJ_CUPTI_PATH=$CUDA12_CUPTI
status=0
# How files are read does not depend on CUDA.
testbin/scenarios --test-threads 8 --nocapture --skip={exceptions,config,reload}:: || status=1
testbin/scenarios --nocapture exceptions::assert_gives_710 || status=1
exit $status
