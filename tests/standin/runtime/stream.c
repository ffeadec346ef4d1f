/* Streams, events, launches and graphs. */
#include "runtime.h"

FORWARD(cudaStreamCreate, cuStreamCreate(p->pStream, 0))
FORWARD(cudaStreamCreateWithFlags, cuStreamCreate(p->pStream, p->flags))
FORWARD(cudaStreamDestroy, cuStreamDestroy(p->stream))
FORWARD(cudaStreamSynchronize, PTSZ(cuStreamSynchronize)(p->stream))
FORWARD(cudaStreamQuery, PTSZ(cuStreamQuery)(p->stream))
FORWARD(cudaEventCreate, cuEventCreate(p->event, 0))
FORWARD(cudaEventCreateWithFlags, cuEventCreate(p->event, p->flags))
FORWARD(cudaEventRecord, PTSZ(cuEventRecord)(p->event, p->stream))
FORWARD(cudaEventDestroy, cuEventDestroy(p->event))
FORWARD(cudaEventSynchronize, cuEventSynchronize(p->event))
FORWARD(cudaLaunchHostFunc, PTSZ(cuLaunchHostFunc)(p->stream, p->fn, p->userData))
FORWARD(cudaStreamBeginCapture,
        PTSZ(cuStreamBeginCapture_v2)(p->stream, (CUstreamCaptureMode)p->mode))
FORWARD(cudaStreamEndCapture, PTSZ(cuStreamEndCapture)(p->stream, p->pGraph))
FORWARD(cudaGraphInstantiate, cuGraphInstantiateWithFlags(p->pGraphExec, p->graph, p->flags))
FORWARD(cudaGraphLaunch, PTSZ(cuGraphLaunch)(p->graphExec, p->stream))
FORWARD(cudaGraphExecDestroy, cuGraphExecDestroy(p->graphExec))
FORWARD(cudaGraphDestroy, cuGraphDestroy(p->graph))
FORWARD(cudaGetFuncBySymbol, cuLibraryGetKernel(p->functionPtr, (CUlibrary)p->symbolPtr, ""))

FORWARD(cudaLaunchKernel,
        PTSZ(cuLaunchKernel)((CUfunction)p->func, p->gridDim.x, p->gridDim.y, p->gridDim.z,
                             p->blockDim.x, p->blockDim.y, p->blockDim.z, p->sharedMem, p->stream,
                             p->args, NULL))

void standin_load_kernel(struct CUfunc_st *kernel) {
  if (__atomic_load_n(&kernel->loaded, __ATOMIC_RELAXED) || standin_start_driver()) return;
  __atomic_store_n(&kernel->loaded, 1, __ATOMIC_RELAXED);
  CUkernel handle = NULL;
  const char *name;
  cuLibraryGetKernel(&handle, (CUlibrary)kernel, kernel->symbol);
  cuKernelGetName(&name, handle);
}
