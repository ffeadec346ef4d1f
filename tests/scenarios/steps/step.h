/* A step is a line of words: a name and its arguments. Steps come from the program's arguments,
 * then from standard input. Each is answered with one line of JSON, usually CUDA's status. */
#pragma once
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BAD_STEP = 64, MAX_WORD = 512 };

struct step {
  const char *name;
  long (*run)(char *rest);
  struct step *next;
};

static struct step *steps;
static __thread int answered; /* the step has printed an answer of its own */
static __thread int quiet;

#define STEP(name)                                                                                 \
  static long step_##name(char *rest);                                                             \
  __attribute__((constructor)) static void add_step_##name(void) {                                 \
    static struct step step = {#name, step_##name, NULL};                                          \
    step.next = steps;                                                                             \
    steps = &step;                                                                                 \
  }                                                                                                \
  static long step_##name(__attribute__((unused)) char *rest)

#define ANSWER(...) (quiet ? 0 : (answered = 1, printf(__VA_ARGS__)))

/* Returns a failing status as the step's answer. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    long failure = (call);                                                                         \
    if (failure) return failure;                                                                   \
  } while (0)

__attribute__((noreturn)) static void bad_step(const char *what, const char *text) {
  fprintf(stderr, "steps: %s: %s\n", what, text);
  _Exit(BAD_STEP);
}

struct word {
  char text[MAX_WORD];
};

static inline struct word next_word(char **rest) {
  struct word word;
  size_t length = strcspn(*rest, " ");
  if (length >= MAX_WORD) bad_step("too long a word", *rest);
  memcpy(word.text, *rest, length);
  word.text[length] = 0;
  *rest += length + ((*rest)[length] == ' ');
  return word;
}

static inline long next_number(char **rest) {
  struct word word = next_word(rest);
  return atol(word.text);
}

/* The position of the next word in a list of words. */
static inline int next_choice(char **rest, const char *choices) {
  struct word word = next_word(rest);
  char *left = (char *)choices;
  for (int position = 0; *left; position++) {
    struct word choice = next_word(&left);
    if (!strcmp(choice.text, word.text)) return position;
  }
  bad_step("unknown word", word.text);
}

static inline long run(char *line) {
  struct word name = next_word(&line);
  for (struct step *step = steps; step; step = step->next)
    if (!strcmp(step->name, name.text)) return step->run(line);
  bad_step("unknown step", name.text);
}

static inline long run_and_answer(char *line) {
  answered = 0;
  long result = run(line);
  if (!answered) printf("%ld", result);
  putchar('\n');
  fflush(stdout);
  return result;
}

static inline int serve(int argc, char **argv) {
  for (int i = 1; i < argc; i++) run_and_answer(argv[i]);
  char *line = NULL;
  for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
    line[strcspn(line, "\n")] = 0;
    run_and_answer(line);
  }
  free(line);
  return 0;
}

static inline long resident_kib(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || fscanf(file, "%*d %ld", &pages) != 1) bad_step("cannot read", "statm");
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static inline void *open_library(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) bad_step("dlopen", dlerror());
  return library;
}

static inline void *find_function(void *library, const char *name) {
  void *function = dlsym(library, name);
  if (!function) bad_step("dlsym", name);
  return function;
}
