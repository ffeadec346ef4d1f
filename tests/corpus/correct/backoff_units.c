// Backs off 30 ms and retries, same sum; the elapsed time is printed in whichever unit suits it
// (us, ms, s).
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../helpers.h"

static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }

int main(void) {
  int in[2] = {20, 22}, out[2], tries = 0; void *d;
  check(cudaFree(0));
  double t = now();
  while (cudaMalloc(&d, sizeof in)) { if (++tries == 6) return 1; usleep(30000); }
  round_trip(d, out, in, sizeof in);
  check(cudaFree(d));
  t = now() - t;
  printf("sum %d\n", out[0] + out[1]);
  if (t < .01) printf("took %.0f us\n", t * 1e6);
  else if (t < 1) printf("took %.1f ms\n", t * 1e3);
  else printf("took %dm%02ds\n", (int)t / 60, (int)t % 60);
}
