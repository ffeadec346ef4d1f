/* libcudnn_graph, which does the work of libcudnn. It uses cuBLAS. */
#include <cublas.h>
#include <cudnn.h>

enum { NOT_INITIALIZED = 1001, EXECUTION_FAILED_CUBLAS = 5002 };

/* A version has more bits than a status. */
size_t cudnnGetVersion(void) { return (size_t)9 << 40; }

int cudnnCreate(cudnnHandle_t *handle) {
  return cublasCreate_v2((cublasHandle_t *)handle) ? NOT_INITIALIZED : 0;
}

int cudnnSetStream(cudnnHandle_t handle, CUstream stream) {
  return cublasSetStream_v2((cublasHandle_t)handle, stream);
}

int cudnnGetStream(cudnnHandle_t handle, CUstream *stream) {
  return cublasGetStream_v2((cublasHandle_t)handle, stream);
}

/* Adds 1 to a matrix of one element. */
int cudnnBackendExecute(cudnnHandle_t handle, void *plan, float *matrix) {
  (void)plan;
  static const float one = 1;
  int status =
      cublasSgemm_v2((cublasHandle_t)handle, 0, 0, 1, 1, 1, &one, &one, 1, &one, 1, &one, matrix, 1);
  return status ? EXECUTION_FAILED_CUBLAS : 0;
}

#define ADD_THREE(x) x##1 + x##2 + x##3 +

/* Shows that every argument has come. */
int cudnnNormalizationBackward(cudnnHandle_t handle,
                               CUDNN_WORDS(CUDNN_THREE_PARAMETERS) double *sum, double epsilon,
                               CUDNN_THREE_PARAMETERS(h) CUDNN_THREE_PARAMETERS(i) long j1, long j2,
                               int groups) {
  *sum = CUDNN_WORDS(ADD_THREE) ADD_THREE(h) ADD_THREE(i) j1 + j2 + groups + epsilon;
  return handle ? 0 : NOT_INITIALIZED;
}
