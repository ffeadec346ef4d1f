/* pool_bench LIBRARY POOLS: what a rule on @poolAlloc that does not fire adds to an allocation from
 * each stand-in pool in the folder POOLS, and what a program's own pool pays for asking. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 20000, ROUNDS = 200 };

static void *(*pool_alloc)(size_t, int);
static void (*pool_free)(void *, int);
static int (*should_fail)(const char *, size_t);
static char *(*set_rule)(const char *), *(*clear_rules)(void);

static void allocate(int kind) { pool_free(pool_alloc(512, kind), kind); }
static void ask(int kind) { should_fail("mine", kind); }

static double nanoseconds(void (*work)(int), int kind) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < CALLS; i++) work(kind);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS;
}

/* Takes the quickest round with the rule and without it. */
static void measure(const char *name, void (*work)(int), int kind) {
  double best[2] = {1e9, 1e9};
  for (int round = 0; round < 2 * ROUNDS; round++) {
    free(round % 2 ? set_rule("{\"call\": \"@poolAlloc\", \"percent\": 0}") : clear_rules());
    double taken = nanoseconds(work, kind);
    if (taken < best[round % 2]) best[round % 2] = taken;
  }
  printf("%-16s %6.1f ns without a rule, and %5.1f more with one\n", name, best[0], best[1] - best[0]);
}

static void *open_or_exit(const char *folder, const char *file) {
  char path[4096];
  snprintf(path, sizeof path, "%s%s", folder, file);
  void *library = dlopen(path, RTLD_NOW);
  if (!library) exit(fprintf(stderr, "%s\n", dlerror()) > 0);
  return library;
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  void *injector = open_or_exit(arguments[1], "");
  set_rule = dlsym(injector, "cufaultinj_set_rule");
  clear_rules = dlsym(injector, "cufaultinj_clear_rules");
  should_fail = dlsym(injector, "cufaultinj_should_fail");
  const struct { const char *name, *file; int kind; } pools[] = {
      {"PyTorch", "/libc10_cuda.so", 0}, {"XLA", "/xla_cuda_plugin.so", 0},
      {"RMM's arena", "/librmm.so", 0},  {"RMM's plain pool", "/librmm.so", 1}};
  for (size_t i = 0; i < sizeof pools / sizeof *pools; i++) {
    void *pool = open_or_exit(arguments[2], pools[i].file);
    pool_alloc = dlsym(pool, "pool_alloc");
    pool_free = dlsym(pool, "pool_free");
    measure(pools[i].name, allocate, pools[i].kind);
  }
  measure("an own pool", ask, 1);
  return 0;
}
