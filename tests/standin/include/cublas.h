/* A few functions of cuBLAS and cuBLASLt, for floats alone, with their enums as integers. */
#pragma once
#include <cuda.h>
#include <stdint.h>

#pragma GCC visibility push(default)

enum { CUBLAS_STATUS_NOT_INITIALIZED = 1, CUBLAS_STATUS_ALLOC_FAILED = 3 };
enum { CUBLAS_STATUS_INVALID_VALUE = 7, CUBLAS_STATUS_EXECUTION_FAILED = 13 };

typedef struct cublas *cublasHandle_t;

/* By their numbers in cublasLtMatrixLayoutAttribute_t. Matrices are stored by columns. */
typedef union {
  struct {
    int64_t type, order, rows, columns, leading, batches, stride, plane, by_list;
  };
  int64_t attributes[9];
} cublasLtMatrixLayout;

int cublasCreate_v2(cublasHandle_t *);
int cublasDestroy_v2(cublasHandle_t);
int cublasSetStream_v2(cublasHandle_t, CUstream);
int cublasGetStream_v2(cublasHandle_t, CUstream *);
int cublasSgemm_v2(cublasHandle_t, int transa, int transb, int m, int n, int k, const float *alpha,
                   const float *a, int lda, const float *b, int ldb, const float *beta, float *c,
                   int ldc);
int cublasSgemmStridedBatched(cublasHandle_t, int transa, int transb, int m, int n, int k,
                              const float *alpha, const float *a, int lda, long long stride_a,
                              const float *b, int ldb, long long stride_b, const float *beta,
                              float *c, int ldc, long long stride_c, int batches);

int cublasLtMatrixLayoutGetAttribute(const cublasLtMatrixLayout *, int attribute, void *value,
                                     size_t size, size_t *written);
int cublasLtMatmul(void *handle, void *operation, const float *alpha, const float *a,
                   const cublasLtMatrixLayout *, const float *b, const cublasLtMatrixLayout *,
                   const float *beta, const float *c, const cublasLtMatrixLayout *, float *d,
                   const cublasLtMatrixLayout *, const void *algorithm, void *workspace,
                   size_t workspace_size, CUstream);

#pragma GCC visibility pop
