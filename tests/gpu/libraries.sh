#!/usr/bin/env bash
# Rules on NVIDIA's own cuBLAS, cuDNN, NCCL and NVML, and what a named call of a library costs.
set -u
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH=python NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
status=0

echo "== PyTorch"
# SIGABRT makes Python print where each thread hangs.
timeout -s ABRT -k 2 "${LIBRARIES_SECONDS:-28}" python3 -X faulthandler -m pytest -p no:cacheprovider \
  -v --tb=short -l --durations=3 tests/gpu/libraries || status=1

echo "== Every function of this driver's NVML"
timeout 5 python3 tests/gpu/libraries/every_row.py dist libnvidia-ml.so.1 2>&1 | cut -c -300 | tail -n 4
[ "${PIPESTATUS[0]}" = 0 ] || status=1

echo "== nvmlInit under run, before CUDA starts"
timeout 5 dist/cufaultinj run --rule '{"call": "nvmlInit"}' -- \
  python3 -c 'import ctypes; assert ctypes.CDLL("libnvidia-ml.so.1").nvmlInit_v2() == 9' || status=1

echo "== Cost"
nccl=$(python3 -c 'import nvidia.nccl; print(*nvidia.nccl.__path__)')/lib/libnccl.so.2
timeout 5 build/gpu/bin/library_bench dist/libcufaultinj.so libcuda.so.1 cuDriverGetVersion \
  "$nccl" ncclGetVersion || status=1
exit $status
