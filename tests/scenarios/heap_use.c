/* Prints how often the heap is used by CUDA calls that have all been made before. */
#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"

static __thread long allocations;

#ifndef __CUDACC__
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }

void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }

void *realloc(void *block, size_t size) { return allocations++, __libc_realloc(block, size); }

int posix_memalign(void **block, size_t alignment, size_t size) {
  allocations++;
  *block = __libc_memalign(alignment, size);
  return !*block;
}
#endif

KERNEL(nothing, (int, unused)) { (void)unused; }

int main(void) {
  /* Volatile, so that the loop is not peeled into calls from two places. */
  for (volatile int round = 0; round < 2000; round++) {
    if (round == 1000) allocations = 0;
    int device;
    void *block = NULL;
    cudaGetDevice(&device);
    cudaMalloc(&block, 4096);
    LAUNCH(nothing, 0, 0);
    cudaDeviceSynchronize();
    cudaFree(block);
  }
  printf("%ld\n", allocations);
  return 0;
}
