// The managed fallback buffer of a request is never freed; a lookup table held for life keeps clean
// runs from ending empty.
// expect: unchecked
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../helpers.h"

static void *table;

static int request(int in) {
  void *d; int out, managed = 0;
  if (cudaMalloc(&d, 1 << 16)) { check(cudaMallocManaged(&d, 1 << 16, cudaMemAttachGlobal)); managed = 1; }
  round_trip(d, &out, &in, sizeof in);
  if (!managed) check(cudaFree(d));
  return out;
}

int main(void) {
  check(cudaMalloc(&table, 256));
  for (int i = 1; i <= 3; i++) printf("reply %d\n", request(i * 9));
}
