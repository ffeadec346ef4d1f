#!/usr/bin/env bash
# A fatal error mistaken for out-of-memory.
set -eu
: "${CUDA_INJECTION64_PATH:?set it to the full path of libcufaultinj.so}"
cd "$(dirname "$0")"
# shellcheck source=examples/recipes/common.sh
. ../common.sh

compile cc allocator.c

export FAULT_INJECTOR_CONFIG_PATH=oom.json
expect 0 "allocated at attempt 3" "$program" naive
expect 0 "allocated at attempt 3" "$program" corrected

export FAULT_INJECTOR_CONFIG_PATH=fatal.json
expect 2 "still retrying after 1000 attempts" "$program" naive
expect 1 "stopped at attempt 1: CUDA error 700" "$program" corrected
