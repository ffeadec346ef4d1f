// Prints a default and exits with 0 if it cannot get a context.
// expect: wrong
#include <cuda.h>
#include <stdio.h>

int main(void) {
  CUcontext context;
  if (cuInit(0)) return 1;
  printf("result %d\n", cuDevicePrimaryCtxRetain(&context, 0) ? 0 : 7);
}
