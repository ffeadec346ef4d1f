#!/usr/bin/env bash
# cuFile faults on the real libcufile: the scenarios, then KvikIO and torch.cuda.gds.
#   CUFILE_LIB_DIR  holds libcufile.so.0, 1.20 or later, from the nvidia-cufile wheel
#   KVIKIO_PATH     holds the kvikio package, if Python would not find it
set -uo pipefail

if [ -z "${CUFILE_LIB_DIR:-}" ]; then
  echo "SKIPPED: cuFile on real hardware (needs a GPU and CUFILE_LIB_DIR)"
  exit 77
fi
# Without udev's data, as in a container, libcufile takes only files on tmpfs.
TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR CUFILE_LOGFILE_PATH=$TMPDIR/cufile.log CUFAULTINJ_TEST_BACKEND=gpu
export LD_LIBRARY_PATH=$CUFILE_LIB_DIR:${LD_LIBRARY_PATH:-}
export PYTHONPATH=${KVIKIO_PATH:-}:${PYTHONPATH:-}

testbin/cufile --test-threads 8 &
scenarios=$!
status=0
for client in kvikio torch; do
  LD_PRELOAD=$ROOT/dist/libcufaultinj.so KVIKIO_COMPAT_MODE=OFF \
    python3 tests/gpu/cufile_clients.py "$client" || status=1
done
wait "$scenarios" && exit "$status"
