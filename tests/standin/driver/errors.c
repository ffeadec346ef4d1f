/* The names and texts of error codes. */
#include "driver.h"

static int describe(CUresult error, const char **name, const char **text) {
  switch (error) {
  case CUDA_SUCCESS:
    *name = "CUDA_SUCCESS", *text = "no error";
    return CUDA_SUCCESS;
#define ERROR(number, driver, runtime, words)                                                      \
  case number:                                                                                     \
    *name = "CUDA_ERROR_" #driver, *text = words;                                                  \
    return CUDA_SUCCESS;
#include <standin/errors.h>
  }
  *name = *text = NULL;
  return CUDA_ERROR_INVALID_VALUE;
}

BODY(cuGetErrorName) { return describe(p->error, p->pStr, &(const char *){NULL}); }
BODY(cuGetErrorString) { return describe(p->error, &(const char *){NULL}, p->pStr); }
