/* library_bench CUFAULTINJ (LIBRARY FUNCTION)...: what a rule that never fires adds to a call of
 * each function, which takes one pointer. Rounds with the rule alternate with rounds without, and
 * each figure is the least of its rounds. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 200, CALLS = 10000 };

static void *find(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_NOW), *function = library ? dlsym(library, name) : NULL;
  if (!function) fprintf(stderr, "%s\n", dlerror()), exit(1);
  return function;
}

static double time_of(int (*function)(long *)) {
  struct timespec start, end;
  long answer;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < CALLS; i++) function(&answer);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS;
}

int main(int argc, char **argv) {
  char *(*set_rule)(const char *) = find(argv[1], "cufaultinj_set_rule");
  char *(*reset)(void) = find(argv[1], "cufaultinj_reset");
  puts("| Function | bare, ns | with the rule, ns | more, ns |\n|---|---|---|---|");
  for (int at = 2; at + 1 < argc; at += 2) {
    int (*function)(long *) = find(argv[at], argv[at + 1]);
    char rule[256];
    snprintf(rule, sizeof rule, "{\"call\": \"%s\", \"percent\": 0}", argv[at + 1]);
    double least[2] = {1e9, 1e9};
    for (int round = 0; round < 2 * ROUNDS; round++) {
      char *reply = round % 2 ? set_rule(rule) : reset();
      if (strncmp(reply, "{\"ok\"", 5)) return fprintf(stderr, "%s\n", reply), 1;
      free(reply);
      double time = time_of(function);
      if (time < least[round % 2]) least[round % 2] = time;
    }
    printf("| %s | %.1f | %.1f | %+.1f |\n", argv[at + 1], least[0], least[1], least[1] - least[0]);
  }
}
