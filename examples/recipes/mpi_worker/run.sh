#!/usr/bin/env bash
# A launch fails in one MPI rank's worker thread. Needs Open MPI.
set -eu
: "${CUDA_INJECTION64_PATH:?set it to the full path of libcufaultinj.so}"
cd "$(dirname "$0")"
# shellcheck source=examples/recipes/common.sh
. ../common.sh

# Open MPI's old C++ bindings do not compile without warnings.
CUDA_FLAGS+=" -DOMPI_SKIP_MPICXX"
compile mpicxx worker.cpp

# Both ranks stay on this machine and talk through shared memory, also in a container.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_plm=isolated
ranks=(mpirun --oversubscribe -n 2 "$program")

expect 0 "rank 1: done" "${ranks[@]}" naive

export FAULT_INJECTOR_CONFIG_PATH=$PWD/faults.json
expect 134 "terminate called" "${ranks[@]}" naive
expect 1 "rank 1: CUDA error: too many resources requested for launch" "${ranks[@]}" corrected
grep -q "rank 0: done" "$work/output"
