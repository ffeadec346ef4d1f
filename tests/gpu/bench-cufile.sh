#!/usr/bin/env bash
# bench-cufile.sh [PRODUCT_FOLDER PROGRAM_FOLDER]: the shim's cost, with a rule on another cuFile
# function armed. $CUFILE_LIB_DIR holds libcufile 1.20 or later, if the loader would not find it.
set -euo pipefail

product=${1:-dist}
programs=${2:-build/gpu/bin}
work=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$work"' EXIT
echo '{"rules": [{"call": "cuFileWriteAsync", "percent": 0}]}' >"$work/faults.json"

LD_LIBRARY_PATH=${CUFILE_LIB_DIR:+$CUFILE_LIB_DIR:}${LD_LIBRARY_PATH:-} \
  CUFILE_LOGFILE_PATH=$work/cufile.log \
  LD_PRELOAD=$product/libcufaultinj_cufile.so \
  CUDA_INJECTION64_PATH=$product/libcufaultinj.so \
  FAULT_INJECTOR_CONFIG_PATH=$work/faults.json \
  "$programs/cufile_bench" "$work/data.bin"
