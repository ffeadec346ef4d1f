// Halves the batch when memory is short; the progress bar has more steps, but ends the same, as
// does the sum.
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../helpers.h"

int main(void) {
  int in[64], out[64], batch = 32; long sum = 0; void *d;
  for (int i = 0; i < 64; i++) in[i] = i * i;
  while (cudaMalloc(&d, batch * sizeof(int))) if (!(batch /= 2)) { fputs("no memory\n", stderr); return 1; }
  for (int i = 0; i < 64; i += batch) {
    round_trip(d, out, in + i, batch * sizeof(int));
    for (int j = 0; j < batch; j++) sum += out[j];
    printf("%s%3d%%", i ? "\b\b\b\b" : "working ", (i + batch) * 100 / 64);
  }
  check(cudaFree(d));
  printf("\nsum %ld\n", sum);
}
