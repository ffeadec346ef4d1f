#!/usr/bin/env bash
# The recipes for NCCL, cuBLAS, NVML, hangs and NaNs, and the checks of those faults, all at once.
# Arguments pick among them. One real GPU exception: PyTorch's NaN check.
set -u
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -c 0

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

[ $# -gt 0 ] || set -- two_ranks/{hung_collective,lost_link,nan_check} nan_product \
  denied_process_list batch_size_finder products scenarios
declare -A pids
for name; do
  {
    check "$name"
    status=$?
    echo "-- ended after $SECONDS s"
    exit $status
  } >"$work/${name##*/}.log" 2>&1 &
  pids[$name]=$!
done

failed=()
for name; do
  if wait "${pids[$name]}"; then
    echo "== $name passed"
    tail -n 4 "$work/${name##*/}.log"
  else
    echo "== $name FAILED with status $?"
    failed+=("$name")
    cat "$work/${name##*/}.log"
  fi
done
echo "${#failed[@]} of $# failed: ${failed[*]}"
[ ${#failed[@]} = 0 ]
