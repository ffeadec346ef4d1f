/* The texts of error codes. */
#include "driver.h"

BODY(cuGetErrorString) {
  switch (p->error) {
  case CUDA_SUCCESS:
    *p->pStr = "no error";
    return CUDA_SUCCESS;
#define ERROR(number, driver, runtime, words)                                                      \
  case number:                                                                                     \
    *p->pStr = words;                                                                              \
    return CUDA_SUCCESS;
#include <standin/errors.h>
  }
  *p->pStr = NULL;
  return CUDA_ERROR_INVALID_VALUE;
}
