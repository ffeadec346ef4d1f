/* The part of CUDA's runtime API that the stand-in has. */
#pragma once
#include "cuda.h"

#define CUDART_VERSION 13000

typedef enum cudaError {
  cudaSuccess = 0,
#define ERROR(number, driver, runtime, text) cudaError##runtime = number,
#include "standin/errors.h"
#undef ERROR
} cudaError_t;

typedef CUstream cudaStream_t;
typedef CUevent cudaEvent_t;
typedef CUfunction cudaFunction_t;
typedef CUgraph cudaGraph_t;
typedef CUgraphExec cudaGraphExec_t;
typedef CUmemoryPool cudaMemPool_t;
typedef CUhostFn cudaHostFn_t;

typedef struct {
  unsigned x, y, z;
} dim3;

#define cudaStreamLegacy CU_STREAM_LEGACY
#define cudaStreamPerThread CU_STREAM_PER_THREAD

enum { cudaStreamDefault, cudaStreamNonBlocking };
enum { cudaMemAttachGlobal = 1 };
enum { cudaHostAllocDefault };
enum { cudaEventDisableTiming = 2 };

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed,
};

struct cudaMemcpyAttributes {
  enum { cudaMemcpySrcAccessOrderStream = 1 } srcAccessOrder;
  CUmemLocation srcLocHint, dstLocHint;
  unsigned flags;
};

#define STANDIN_TABLE "runtime_calls.h"
#define STANDIN_STATUS cudaError_t
#include "standin/prototypes.h"

#ifdef __cplusplus
extern "C" {
#endif
const char *cudaGetErrorName(cudaError_t error);
const char *cudaGetErrorString(cudaError_t error);
#ifdef __cplusplus
}
#endif
