// A failed download is ignored, and zeros go to the result file, whose name has the time and process id.
// expect: unchecked
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define CK(x) do { cudaError_t e_ = (x); if (e_) { fprintf(stderr, "%s: %s\n", #x, cudaGetErrorString(e_)); exit(1); } } while (0)
#define UP cudaMemcpyHostToDevice
#define DOWN cudaMemcpyDeviceToHost
int main(void) {
  int in[3] = {3, 5, 8}, out[3] = {0}; void *d; char name[64];
  CK(cudaMalloc(&d, sizeof in));
  CK(cudaMemcpy(d, in, sizeof in, UP));
  cudaMemcpy(out, d, sizeof in, DOWN);
  CK(cudaFree(d));
  sprintf(name, "result-%ld-%d.txt", (long)time(0), getpid());
  FILE *f = fopen(name, "w");
  if (!f) return 1;
  fprintf(f, "%d %d %d\n", out[0], out[1], out[2]);
  fclose(f);
  puts("wrote 3 values");
}
