/* stress LIBRARY THREADS CALLS SECONDS steady|vanishing
 *
 * Threads make CUDA calls, until CALLS are made or SECONDS are over, while the main thread sets,
 * replaces, removes and reloads rules and a memory limit. Each call must either take effect, or
 * fail with its rule's code and take none. With `steady` one rule stays throughout; with
 * `vanishing` there is often none, and now and then the threads rest until the library has given
 * the CUPTI subscription back. Prints its totals as JSON. */
#include <cufaultinj.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "kernel.h"
#include "steps/api.h"

enum { MAX_WORKERS = 64, WARM_UP_SHARE = 4, CYCLES_PER_REST = 8, REST_SECONDS = 50 };
enum { NO_MEMORY = 2, NO_DEVICE = 100, NO_RESOURCES = 701, UNKNOWN = 999 };

KERNEL(count_run, (int *, runs)) { *runs += 1; }

struct worker {
  pthread_t thread;
  long calls, failures, steady_calls, steady_failures, launched;
  int *on_device, *runs;
} __attribute__((aligned(64)));

static struct worker workers[MAX_WORKERS];
static pthread_barrier_t ready;
static int stopping, resting;

static void require(int holds, const char *what, long value) {
  if (holds) return;
  fprintf(stderr, "stress: %s (%ld)\n", what, value);
  _Exit(1);
}

/* Whether a call succeeded. If not, it must have its rule's code as its status and last error. */
static int succeeded(struct worker *self, const char *call, int status, int code) {
  __atomic_store_n(&self->calls, self->calls + 1, __ATOMIC_RELAXED);
  if (!status) return 1;
  require(status == code, call, status);
  int last = cudaGetLastError();
  require(last == code, "the last error disagrees", last);
  self->failures++;
  return 0;
}

static void allocate(struct worker *self) {
  void *block = NULL;
  if (!succeeded(self, "cudaMallocAsync", cudaMallocAsync(&block, 256, 0), NO_MEMORY)) return;
  require(block != NULL, "an allocation succeeded with no memory", 0);
  while (!succeeded(self, "cudaFreeAsync", cudaFreeAsync(block, 0), UNKNOWN)) continue;
}

static void launch(struct worker *self) {
  LAUNCH(count_run, 0, self->runs);
  self->launched += succeeded(self, "<<<>>>", cudaPeekAtLastError(), NO_RESOURCES);
}

static void copy(struct worker *self) {
  int value = -1;
  int status = cudaMemcpy(&value, self->on_device, sizeof value, cudaMemcpyDeviceToHost);
  int copied = succeeded(self, "cudaMemcpy", status, UNKNOWN);
  require(copied == (value == 0), "a copy's status and effect disagree", status);
}

static void count_devices(struct worker *self) {
  int count, status = cudaGetDeviceCount(&count);
  require(status == 0 || status == NO_DEVICE, "cudaGetDeviceCount", status);
  __atomic_store_n(&self->calls, self->calls + 1, __ATOMIC_RELAXED);
  self->steady_calls++;
  self->steady_failures += status != 0;
  if (status) cudaGetLastError();
}

static void *work(void *argument) {
  struct worker *self = (struct worker *)argument;
  int status = cudaMalloc((void **)&self->on_device, sizeof(int));
  if (!status) status = cudaMemset(self->on_device, 0, sizeof(int));
  if (!status) status = cudaMallocHost((void **)&self->runs, sizeof(int));
  require(!status, "set-up failed", status);
  *self->runs = 0;
  pthread_barrier_wait(&ready);
  pthread_barrier_wait(&ready);
  while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) {
    allocate(self);
    launch(self);
    copy(self);
    count_devices(self);
    while (__atomic_load_n(&resting, __ATOMIC_RELAXED)) usleep(1000);
  }
  status = cudaStreamSynchronize(0);
  require(!status, "cudaStreamSynchronize", status);
  require(*self->runs == self->launched, "launches and runs disagree", *self->runs - self->launched);
  return NULL;
}

static void check(char *reply) {
  require(!strncmp(reply, "{\"ok\"", 5), reply, 0);
  API(free)(reply);
}

#define RULE(name, call, code)                                                                     \
  "{\"name\": \"" name "\", \"call\": \"" call "\", \"percent\": 5, \"mayNotFire\": true, "        \
  "\"code\": " #code "}"

/* Saves the dynamic config by rename. */
static void save_config(const char *rules) {
  FILE *file = fopen("next.json", "w");
  fprintf(file, "{\"dynamic\": true, \"logLevel\": \"error\", \"rules\": [%s]}", rules);
  require(!fclose(file) && !rename("next.json", "stress.json"), "cannot save the config", 0);
}

/* One change. Returns whether it ends a cycle, which leaves no rule but the steady one. */
static int change_rules(long round) {
  static const char *const rules[] = {
      RULE("alloc", "@alloc", 2),       RULE("launch", "cudaLaunchKernel", 701),
      RULE("free", "@free", 999),       RULE("alloc", "cudaMallocAsync", 2),
      RULE("launch", "@launch", 701),   RULE("alloc", "cuMemAllocAsync", 2),
  };
  static const char *const names[] = {"launch", "free", "alloc"};
  enum { SET = 6, LIMIT = SET, LOAD, EDIT, REMOVE, UNLOAD = REMOVE + 3, LIFT, CYCLE };
  int phase = round % CYCLE;
  if (phase < SET) {
    check(API(set_rule)(rules[phase]));
  } else if (phase == LIMIT || phase == LIFT) {
    check(API(set_memory_limit)(phase == LIMIT ? "1GiB" : NULL));
  } else if (phase == EDIT) {
    save_config(RULE("copy", "cudaMemcpy", 999));
  } else if (phase == LOAD || phase == UNLOAD) {
    save_config(phase == LOAD ? RULE("copy", "@copy", 999) : "");
    check(API(load_config)("stress.json"));
  } else {
    check(API(remove_rule)(names[phase - REMOVE]));
  }
  return phase == CYCLE - 1;
}

/* The library keeps CUPTI while threads are busy. Rests them until another tool can subscribe. */
static void hand_over_cupti(void) {
  char *status = API(status)(), path[4096];
  const char *cupti = strstr(status, "\"cupti\"");
  require(cupti && sscanf(cupti, "\"cupti\":{\"path\":\"%4095[^\"]", path) == 1, status, 0);
  API(free)(status);
  __atomic_store_n(&resting, 1, __ATOMIC_RELAXED);
  for (time_t start = time(NULL); step_subscribe(path); usleep(1000))
    require(time(NULL) - start < REST_SECONDS, "the subscription was not given back", 0);
  require(!step_unsubscribe(path), "cuptiUnsubscribe", 0);
  __atomic_store_n(&resting, 0, __ATOMIC_RELAXED);
}

#define SUM(field, sum)                                                                            \
  long sum = 0;                                                                                    \
  for (int i = 0; i < threads; i++) sum += __atomic_load_n(&workers[i].field, __ATOMIC_RELAXED)

int main(int argc, char **argv) {
  require(argc == 6 && atoi(argv[2]) <= MAX_WORKERS, "see the top of stress.c for arguments", argc);
  injector = open_library(argv[1]);
  int threads = atoi(argv[2]);
  long most_calls = atol(argv[3]), seconds = atol(argv[4]);

  pthread_barrier_init(&ready, NULL, threads + 1);
  for (int i = 0; i < threads; i++) pthread_create(&workers[i].thread, NULL, work, &workers[i]);
  pthread_barrier_wait(&ready);
  int steady = !strcmp(argv[5], "steady");
  if (steady)
    check(API(set_rule)("{\"name\": \"steady\", \"call\": \"cudaGetDeviceCount\", \"every\": 100, "
                        "\"code\": 100}"));
  pthread_barrier_wait(&ready);

  long changes = 0, cycles = 0, handovers = 0, warm_kib = 0;
  for (time_t start = time(NULL);; changes++) {
    SUM(calls, so_far);
    long elapsed = time(NULL) - start;
    if (so_far >= most_calls || elapsed >= seconds) break;
    if (so_far <= most_calls / WARM_UP_SHARE && elapsed <= seconds / WARM_UP_SHARE)
      warm_kib = resident_kib();
    if (change_rules(changes) && !steady && cycles++ % CYCLES_PER_REST == 0) {
      hand_over_cupti();
      handovers++;
    }
    usleep(changes % 97 ? 100 : 50000); /* now and then long enough for the file's watcher */
  }
  long end_kib = resident_kib();
  __atomic_store_n(&stopping, 1, __ATOMIC_RELAXED);
  for (int i = 0; i < threads; i++) pthread_join(workers[i].thread, NULL);

  SUM(calls, calls);
  SUM(failures, failures);
  SUM(steady_calls, steady_calls);
  SUM(steady_failures, steady_failures);
  char *counts = API(counts)();
  printf("{\"calls\": %ld, \"failures\": %ld, \"steadyCalls\": %ld, \"steadyFailures\": %ld, "
         "\"changes\": %ld, \"handovers\": %ld, \"warmKiB\": %ld, \"endKiB\": %ld, "
         "\"counts\": %s}\n",
         calls, failures, steady_calls, steady_failures, changes, handovers, warm_kib, end_kib,
         counts);
  API(free)(counts);
  return 0;
}
