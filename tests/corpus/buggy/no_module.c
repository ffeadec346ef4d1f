// Prints a default and exits with 0 if it cannot load its module.
// expect: wrong
#include <cuda.h>
#include <stdio.h>

int main(void) {
  CUcontext context;
  CUmodule module;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  printf("result %d\n", cuModuleLoadData(&module, ".version 6.0\n.target sm_70\n") ? 0 : 7);
}
