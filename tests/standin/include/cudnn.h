/* A few functions of cuDNN, as FUNCTION(result, name, parameters, arguments). */
#pragma once
#include <cuda.h>

typedef struct cudnn *cudnnHandle_t;

#define CUDNN_WORDS(each) each(a) each(b) each(c) each(d) each(e) each(f) each(g)
#define CUDNN_THREE_PARAMETERS(x) long x##1, long x##2, long x##3,
#define CUDNN_THREE_ARGUMENTS(x) x##1, x##2, x##3,

/* The last has the most arguments of all: 23 words, a double, and 9 more words. */
#define CUDNN_FUNCTIONS(FUNCTION)                                                                  \
  FUNCTION(size_t, cudnnGetVersion, (void), ())                                                    \
  FUNCTION(int, cudnnCreate, (cudnnHandle_t * handle), (handle))                                   \
  FUNCTION(int, cudnnSetStream, (cudnnHandle_t handle, CUstream stream), (handle, stream))         \
  FUNCTION(int, cudnnGetStream, (cudnnHandle_t handle, CUstream * stream), (handle, stream))       \
  FUNCTION(int, cudnnBackendExecute, (cudnnHandle_t handle, void *plan, float *matrix),            \
           (handle, plan, matrix))                                                                 \
  FUNCTION(int, cudnnNormalizationBackward,                                                        \
           (cudnnHandle_t handle, CUDNN_WORDS(CUDNN_THREE_PARAMETERS) double *sum, double epsilon, \
            CUDNN_THREE_PARAMETERS(h) CUDNN_THREE_PARAMETERS(i) long j1, long j2, int groups),     \
           (handle, CUDNN_WORDS(CUDNN_THREE_ARGUMENTS) sum, epsilon,                               \
            CUDNN_THREE_ARGUMENTS(h) CUDNN_THREE_ARGUMENTS(i) j1, j2, groups))

#define CUDNN_DECLARE(result, name, parameters, arguments)                                         \
  __attribute__((visibility("default"))) result name parameters;
CUDNN_FUNCTIONS(CUDNN_DECLARE)
