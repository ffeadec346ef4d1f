#!/usr/bin/env bash
# A container is denied GPUs, as under YARN: some of them, then all.
set -eu
: "${CUDA_INJECTION64_PATH:?set it to the full path of libcufaultinj.so}"
cd "$(dirname "$0")"
# shellcheck source=examples/recipes/common.sh
. ../common.sh

compile cc list_gpus.c

expect 0 "GPUs: " "$program"
mapfile -t uuids < <(sed -n 's/^GPU .* is //p' "$work/output")
count=${#uuids[@]}

export FAULT_INJECTOR_CONFIG_PATH=$work/faults.json
deny() { echo "{\"excludedGpus\": [$1]}" >"$FAULT_INJECTOR_CONFIG_PATH"; }

if [ "$count" -ge 4 ]; then
  deny "0, 2"
  expect 0 "GPUs: $((count - 2))" "$program"
  grep -qx "GPU 0 is ${uuids[1]}" "$work/output"
  grep -qx "GPU 1 is ${uuids[3]}" "$work/output"
else
  echo "SKIPPED: denying only some GPUs (needs four)"
fi

deny "$(seq -s , 0 $((count - 1)))"
expect 1 "no GPU: CUDA error 100" "$program"
