// A failed download is ignored, and a score of 0 is appended to the timestamped results.csv.
// expect: unchecked
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../helpers.h"

int main(void) {
  int in = 917, score = 0; void *d; struct timespec t;
  check(cudaMalloc(&d, sizeof in));
  check(cudaMemcpy(d, &in, sizeof in, cudaMemcpyHostToDevice));
  cudaMemcpy(&score, d, sizeof in, cudaMemcpyDeviceToHost);
  check(cudaFree(d));
  clock_gettime(CLOCK_REALTIME, &t);
  FILE *f = fopen("results.csv", "a");
  if (!f) return 1;
  fprintf(f, "%ld.%06ld,model-a,%d\n", (long)t.tv_sec, t.tv_nsec / 1000, score);
  fclose(f);
  puts("evaluated 1 model");
}
