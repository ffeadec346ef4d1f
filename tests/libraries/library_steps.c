/* The steps of tests/scenarios, and more that use the stand-in cuBLAS, cuDNN and NVML. Like
 * PyTorch, it loads each library when it first needs it. */
#include <cublas.h>
#include <cudnn.h>

#include "../scenarios/steps/step.h"

#include "../scenarios/steps/api.h"
#include "../scenarios/steps/devices.h"
#include "../scenarios/steps/launches.h"
#include "../scenarios/steps/memory.h"
#include "../scenarios/steps/process.h"

#define IN(library, name) ((__typeof__(&name))find_function(open_library(library), #name))
#ifdef LINKED_STATICALLY
#define BLAS(name) name
#else
#define BLAS(name) IN("libcublas.so.0", name)
#endif
#define DNN(name) IN("libcudnn.so.9.0", name)
#define NVML(name) ((int (*)())find_function(open_library("libnvidia-ml.so.1"), "nvml" #name))

enum { MOST = 16 };
static const float one = 1, zero = 0;
static float ones[MOST * MOST] = {1}, result[MOST * MOST];
static cublasHandle_t blas;
static cudnnHandle_t dnn;

/* Each product adds 1 to this. */
STEP(result) {
  TRY(cudaDeviceSynchronize());
  return result[0];
}

STEP(blas_create) { return BLAS(cublasCreate_v2)(&blas); }
STEP(blas_destroy) { return BLAS(cublasDestroy_v2)(blas); }
STEP(blas_stream) { return BLAS(cublasSetStream_v2)(blas, stream); }

/* gemm ROWS COLUMNS */
STEP(gemm) {
  int m = next_number(&rest), n = next_number(&rest);
  return BLAS(cublasSgemm_v2)(blas, 0, 0, m, n, 1, &one, ones, MOST, ones, 1, &one, result, MOST);
}

/* Three products of 2 rows and 4 columns, with gaps between the columns and between the matrices.
 * They come 50 ms late. Answers the positions of the NaNs in `result`. */
STEP(batched_gemm) {
  TRY(run((char *)"hold 50"));
  TRY(BLAS(cublasSgemmStridedBatched)(blas, 0, 0, 2, 4, 1, &one, ones, 2, 0, ones, 1, 0, &zero,
                                      result, 5, 30, 3));
  TRY(cudaDeviceSynchronize());
  ANSWER("[");
  for (int i = 0, found = 0; i < MOST * MOST; i++)
    if (result[i] != result[i]) ANSWER("%s%d", found++ ? "," : "", i);
  return ANSWER("]");
}

/* lt_gemm TYPE PLANE_OFFSET BATCH_MODE: a product of one element, with these in its layout. */
STEP(lt_gemm) {
  cublasLtMatrixLayout of = {{next_number(&rest), 0, 1, 1, 1, 1, 0, 0, 0}};
  of.plane = next_number(&rest), of.by_list = next_number(&rest);
  return IN("libcublasLt.so.0", cublasLtMatmul)(NULL, NULL, &one, ones, &of, ones, &of, &one, result,
                                                &of, result, &of, NULL, NULL, 0, stream);
}

/* or_exit STEP */
STEP(or_exit) {
  if (run(rest)) exit(1);
  return 0;
}

/* export NAME=VALUE */
STEP(export) { return putenv(strdup(rest)); }

STEP(dnn_version) { return DNN(cudnnGetVersion)(); }
STEP(dnn_create) { return DNN(cudnnCreate)(&dnn); }
STEP(dnn_stream) { return DNN(cudnnSetStream)(dnn, stream); }
STEP(dnn_execute) { return DNN(cudnnBackendExecute)(dnn, NULL, result); }

#define THREE(x) 1, 2, 3,

/* Answers [status, the sum of the arguments]. */
STEP(dnn_normalize) {
  double sum = 0;
  int status = DNN(cudnnNormalizationBackward)(dnn, CUDNN_WORDS(THREE) & sum, 0.5,
                                               THREE(h) THREE(i) 100, 200, 1000);
  return ANSWER("[%d,%g]", status, sum);
}

static void *gpu;

/* nvml INDEX: starts NVML, and takes that GPU for the steps below. */
STEP(nvml) {
  TRY(NVML(Init_v2)());
  return NVML(DeviceGetHandleByIndex_v2)((unsigned)next_number(&rest), &gpu);
}

/* Answers [total, free, used] and [total, reserved, free, used] as one list, in MiB. */
STEP(nvml_memory) {
  unsigned long long sizes[8];
  TRY(NVML(DeviceGetMemoryInfo)(gpu, sizes));
  TRY(NVML(DeviceGetMemoryInfo_v2)(gpu, sizes + 3));
  for (int i = 0; i < 8; i++)
    if (i != 3) ANSWER("%c%llu", i ? ',' : '[', sizes[i] >> 20);
  return ANSWER("]");
}

/* nvml_errors corrected|uncorrected. Answers [in all, in memory, in a cache, as a field]. */
STEP(nvml_errors) {
  int type = next_choice(&rest, "corrected uncorrected");
  unsigned long long all, memory, cache, field[5] = {3 + type};
  TRY(NVML(DeviceGetTotalEccErrors)(gpu, type, 0, &all));
  TRY(NVML(DeviceGetMemoryErrorCounter)(gpu, type, 1, 2, &memory));
  TRY(NVML(DeviceGetMemoryErrorCounter)(gpu, type, 1, 1, &cache));
  TRY(NVML(DeviceGetFieldValues)(gpu, 1, field));
  return ANSWER("[%llu,%llu,%llu,%llu]", all, memory, cache, field[4]);
}

int main(int argc, char **argv) { return serve(argc, argv); }
