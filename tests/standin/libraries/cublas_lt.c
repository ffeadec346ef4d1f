/* libcublasLt: a product is a host function in its stream. */
#include <cublas.h>
#include <stdlib.h>
#include <string.h>

struct product {
  float alpha, beta, *d;
  const float *a, *b, *c;
  cublasLtMatrixLayout of_a, of_b, of_c, of_d;
};

#define AT(matrix, row, column)                                                                    \
  p->matrix[batch * p->of_##matrix.stride + (column) * p->of_##matrix.leading + (row)]

static void multiply(void *product) {
  struct product *p = product;
  for (int64_t batch = 0; batch < p->of_d.batches; batch++)
    for (int64_t column = 0; column < p->of_d.columns; column++)
      for (int64_t row = 0; row < p->of_d.rows; row++) {
        float sum = 0;
        for (int64_t k = 0; k < p->of_a.columns; k++) sum += AT(a, row, k) * AT(b, k, column);
        AT(d, row, column) = p->alpha * sum + (p->beta ? p->beta * AT(c, row, column) : 0);
      }
  free(p);
}

int cublasLtMatmul(void *handle, void *operation, const float *alpha, const float *a,
                   const cublasLtMatrixLayout *of_a, const float *b,
                   const cublasLtMatrixLayout *of_b, const float *beta, const float *c,
                   const cublasLtMatrixLayout *of_c, float *d, const cublasLtMatrixLayout *of_d,
                   const void *algorithm, void *workspace, size_t workspace_size, CUstream stream) {
  (void)handle, (void)operation, (void)algorithm, (void)workspace, (void)workspace_size;
  struct product *product = malloc(sizeof *product);
  *product = (struct product){*alpha, *beta, d, a, b, c, *of_a, *of_b, *of_c, *of_d};
  if (!cuLaunchHostFunc(stream, multiply, product)) return 0;
  free(product);
  return CUBLAS_STATUS_EXECUTION_FAILED;
}

int cublasLtMatrixLayoutGetAttribute(const cublasLtMatrixLayout *layout, int attribute, void *value,
                                     size_t size, size_t *written) {
  static const size_t SIZES[] = {4, 4, 8, 8, 8, 4, 8, 8, 4};
  if (attribute > 8 || size != SIZES[attribute]) return CUBLAS_STATUS_INVALID_VALUE;
  memcpy(value, &layout->attributes[attribute], *written = size);
  return 0;
}
