// Prints each order's price, and after a failure starts again, printing the first order twice.
// expect: unchecked
#include <cuda_runtime.h>
#include <stdio.h>

static cudaError_t price_orders(const int *device) {
  int cents;
  cudaError_t error = cudaMemcpy(&cents, device, sizeof cents, cudaMemcpyDeviceToHost);
  if (error) return error;
  printf("order 1001,%d.%02d\n", cents / 100, cents % 100);
  error = cudaMemcpy(&cents, device + 1, sizeof cents, cudaMemcpyDeviceToHost);
  if (error) return error;
  printf("order 1002,%d.%02d\n", cents / 100, cents % 100);
  return cudaSuccess;
}

int main(void) {
  int prices[] = {1999, 45050}, *device;
  if (cudaMalloc((void **)&device, sizeof prices)) return 1;
  if (cudaMemcpy(device, prices, sizeof prices, cudaMemcpyHostToDevice)) return 1;
  for (int tries = 1; price_orders(device) != cudaSuccess; tries++) {
    if (tries == 3) return 1;
    fputs("retrying\n", stderr);
  }
  cudaFree(device);
}
