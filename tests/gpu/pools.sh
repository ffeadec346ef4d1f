#!/usr/bin/env bash
# @poolAlloc on PyTorch, CuPy, JAX and RMM, side by side. Arguments, or else POOLS_PARTS, name the
# parts to run. The name `pytorch` stands for all of PyTorch's, to try another release from PYTHONPATH.
set -u
# shellcheck source=tests/gpu/python-env.bash
. tests/gpu/python-env.bash
export JAX_PLATFORMS=cuda HF_HUB_OFFLINE=1 TORCHINDUCTOR_COMPILE_THREADS=1
export PYTHONPATH=$ROOT/tests/gpu/python:$PYTHONPATH
limit=${POOLS_SECONDS:-100}

pytorch=(torch-{native,expandable,async} resnet gpt2 handlers-{tiny,large,mended} graphs
  compile-{default,overhead} server programs-torch)
others=(cupy jax rmm programs-{cupy,jax,rmm})

# A part named FILE-WORD runs the tests of test_FILE.py that have the word in their names.
run() {
  local words=()
  case $1 in
    torch-native) ;;
    torch-expandable) export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True ;;
    torch-async) export PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync ;;
    *-*) words=(-k "${1#*-}") ;;
  esac
  if [[ $1 == *rmm ]] && ! python3 -c 'import rmm'; then
    echo "SKIPPED: RMM's pools (needs RMM, or RMM_WHEELS)"
    return
  fi
  export CUFAULTINJ_REPORTS=$LOGS/pools-reports/$1 TORCHINDUCTOR_CACHE_DIR=$work/$1.cache
  # SIGABRT makes Python print where each thread hangs.
  timeout -s ABRT -k 2 "$limit" python3 -X faulthandler -m pytest -p no:cacheprovider -vs --tb=short \
    --no-header --no-summary "${words[@]}" "tests/gpu/pools/test_${1%%-*}.py"
}

names=${*:-${POOLS_PARTS:-pytorch ${others[*]}}}
read -ra parts <<<"${names/pytorch/${pytorch[*]}}"
side_by_side run "${parts[@]}"
