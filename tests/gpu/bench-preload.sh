#!/usr/bin/env bash
# A sweep's run of a ResNet-18 script, forked after its imports and in a fresh process.
set -u
export OMP_NUM_THREADS=1

# The script makes no such call, so the sweep ends after its two clean runs. Gives their mean in ms.
each_run() {
  local line start end
  while read -r line; do
    echo "$line" >&2
    [[ $line != *"finding the places"* ]] || start=${EPOCHREALTIME/[.,]/}
    [[ $line != *"a warm run makes no call"* ]] || end=${end:-${EPOCHREALTIME/[.,]/}}
  done < <(dist/cufaultinj sweep --calls cuMemcpy3DPeer "$@" -- \
    python3 tests/gpu/sweep/train_handler.py retries resnet18 2>&1)
  echo $(((end - start) / 2000))
}

# In this order, so that the fresh runs find every file cached.
forked=$(each_run --preload torch,torch._dynamo,torchvision) || exit
fresh=$(each_run) || exit
echo "a fresh run: $fresh ms; a forked one: $forked ms, which is $((100 * forked / fresh))% of that (target: 33%)"
