/* Handles a failed allocation in the way that its first argument names. With a second argument it
 * also leaks in every run, and built with IN_TEST it sweeps itself. */
#include <cuda_runtime.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *handling = "";
static int shared;

static int is(const char *name) { return !strcmp(handling, name); }

/* On a thread that ends, so that no stale copy of the pointer stays on a stack. */
static void *lose_staging(void *unused) { return (void *)(long)(malloc(24) == NULL); }
void *lose_table(void *unused) { return (void *)(long)(malloc(100) == NULL); }
static void *count(void *unused) { return (void *)(long)shared++; }

static void on_threads(void *(*function)(void *), int number) {
  pthread_t threads[2];
  for (int i = 0; i < number; i++) pthread_create(&threads[i], NULL, function, NULL);
  for (int i = 0; i < number; i++) pthread_join(threads[i], NULL);
}

/* Gives whether the program gives up. */
static int compute(void) {
  void *memory;
  if (!cudaMalloc(&memory, 8)) return cudaFree(memory);
  volatile int index = 8, most = INT_MAX;
  char *bytes = malloc(8);
  if (is("overruns")) bytes[index] = 1;
  free(bytes);
  if (is("overflows")) most += index;
  if (is("races")) on_threads(count, 2);
  if (is("leaks") || is("leaks_and_fails")) on_threads(lose_staging, 1);
  return is("leaks_and_fails");
}

static void *compute_beside(void *unused) { return (void *)(long)compute(); }

#ifdef IN_TEST
#include <cufaultinj.h>

static void body(cufaultinj_run *run, void *data) {
  on_threads(compute_beside, 2);
  cufaultinj_run_value(run, "1");
}

int main(void) {
  char *report;
  int outcome = cufaultinj_sweep(NULL, body, NULL, &report);
  puts(report);
  cufaultinj_free(report);
  /* The sweep's own thread ends a moment later. */
  usleep(300000);
  return outcome;
}
#else
int main(int argc, char **argv) {
  handling = argv[1];
  if (argc > 2) on_threads(lose_table, 1);
  if (is("recovers")) on_threads(compute_beside, 2);
  return compute() || puts("result 1") < 0;
}
#endif
