// A failed download is ignored, and zeros go to the result file, whose name has the time and
// process id.
// expect: unchecked
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../helpers.h"

int main(void) {
  int in[3] = {3, 5, 8}, out[3] = {0}; void *d; char name[64];
  check(cudaMalloc(&d, sizeof in));
  check(cudaMemcpy(d, in, sizeof in, cudaMemcpyHostToDevice));
  cudaMemcpy(out, d, sizeof in, cudaMemcpyDeviceToHost);
  check(cudaFree(d));
  sprintf(name, "result-%ld-%d.txt", (long)time(0), getpid());
  FILE *f = fopen(name, "w");
  if (!f) return 1;
  fprintf(f, "%d %d %d\n", out[0], out[1], out[2]);
  fclose(f);
  puts("wrote 3 values");
}
