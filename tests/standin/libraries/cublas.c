/* libcublas. Like the real one, it starts CUDA, and has cuBLASLt make its products. */
#include <cublas.h>
#include <stdlib.h>

struct cublas {
  CUstream stream;
  CUdeviceptr workspace;
};

int cublasCreate_v2(cublasHandle_t *handle) {
  CUcontext context;
  CUdeviceptr workspace;
  if (cuInit(0) || cuCtxGetCurrent(&context) ||
      (!context && (cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))))
    return CUBLAS_STATUS_NOT_INITIALIZED;
  if (cuMemAlloc(&workspace, 1024)) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = malloc(sizeof **handle);
  **handle = (struct cublas){NULL, workspace};
  return 0;
}

int cublasDestroy_v2(cublasHandle_t handle) {
  cuMemFree(handle->workspace);
  free(handle);
  return 0;
}

int cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return 0;
}

int cublasGetStream_v2(cublasHandle_t handle, CUstream *stream) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  *stream = handle->stream;
  return 0;
}

int cublasSgemmStridedBatched(cublasHandle_t handle, int transa, int transb, int m, int n, int k,
                              const float *alpha, const float *a, int lda, long long stride_a,
                              const float *b, int ldb, long long stride_b, const float *beta,
                              float *c, int ldc, long long stride_c, int batches) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (transa || transb) return CUBLAS_STATUS_INVALID_VALUE;
  cublasLtMatrixLayout of_a = {{0, 0, m, k, lda, batches, stride_a, 0, 0}};
  cublasLtMatrixLayout of_b = {{0, 0, k, n, ldb, batches, stride_b, 0, 0}};
  cublasLtMatrixLayout of_c = {{0, 0, m, n, ldc, batches, stride_c, 0, 0}};
  return cublasLtMatmul(handle, NULL, alpha, a, &of_a, b, &of_b, beta, c, &of_c, c, &of_c, NULL,
                        NULL, 0, handle->stream);
}

int cublasSgemm_v2(cublasHandle_t handle, int transa, int transb, int m, int n, int k,
                   const float *alpha, const float *a, int lda, const float *b, int ldb,
                   const float *beta, float *c, int ldc) {
  return cublasSgemmStridedBatched(handle, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0,
                                   beta, c, ldc, 0, 1);
}
