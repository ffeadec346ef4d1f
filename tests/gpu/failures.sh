#!/usr/bin/env bash
# The recipes for NCCL, hangs and NaNs, and the checks of those faults, all at once.
# Arguments pick among them. One real GPU exception: PyTorch's NaN check.
set -u
# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash

export PATH=$ROOT/dist:$PATH OMP_NUM_THREADS=1
export PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-$work/pycache}
nccl=$(python3 -c 'import nvidia.nccl as it; print(list(it.__path__)[0])')/lib/libnccl.so.2

check() {
  local limit=(timeout --kill-after=3 65)
  case $1 in
    scenarios)
      CUFAULTINJ_TEST_NCCL=$nccl CUFAULTINJ_TEST_BACKEND=gpu \
        NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 \
        "${limit[@]}" "$ROOT/testbin/scenarios" --test-threads 4 holds:: nccl::
      ;;
    products) "${limit[@]}" python3 -Xfaulthandler tests/gpu/products.py ;;
    *) "${limit[@]}" python3 -Xfaulthandler "examples/recipes/$1.py" ;;
  esac
}

[ $# -gt 0 ] || set -- two_ranks/{hung_collective,lost_link,nan_check} nan_product products scenarios
side_by_side check "$@"
