// A failed item is retried last, so line N no longer answers input N. A child process probes the
// GPU first.
// expect: wrong
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../helpers.h"

static int echo(void *d, int v) {
  int out = 0;
  check(cudaMemcpy(d, &v, sizeof v, cudaMemcpyHostToDevice));
  check(cudaMemcpy(&out, d, sizeof out, cudaMemcpyDeviceToHost));
  return out;
}

int main(void) {
  int status; pid_t pid = fork(); if (pid < 0) return 1;
  if (!pid) { void *p; check(cudaMalloc(&p, 256)); check(cudaFree(p)); exit(0); }
  waitpid(pid, &status, 0); if (status) return 1;
  int queue[8] = {31, 7, 19, 4}, n = 4;
  for (int i = 0; i < n; i++) {
    void *d;
    if (cudaMalloc(&d, 256)) { if (n == 8) return 1; queue[n++] = queue[i]; continue; }
    printf("%d\n", echo(d, queue[i] * 2));
    check(cudaFree(d));
  }
}
