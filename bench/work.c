/* The timed loops, for a GPU (nvcc) and for the stand-in (cc). Each returns ns per iteration. */
#include <execinfo.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../tests/scenarios/kernel.h"

enum { MAX_THREADS = 8, MAX_FRAMES = 256, BYTES = 256 };

KERNEL(nothing, (int, unused)) { (void)unused; }

static cudaStream_t stream;
static int cpus[CPU_SETSIZE], cpu_count;

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "bench: a CUDA call failed: %s\n", cudaGetErrorName(status));
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Counts from the last CPU, since the first ones take most interrupts. */
static void pin(int position) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpus[position % cpu_count], &one);
  sched_setaffinity(0, sizeof one, &one);
}

#ifdef __cplusplus
extern "C" {
#endif

/* Pins last, so that the driver's own threads may run anywhere. */
void start(void) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = CPU_SETSIZE - 1; cpu >= 0; cpu--)
    if (CPU_ISSET(cpu, &allowed)) cpus[cpu_count++] = cpu;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  LAUNCH(nothing, stream, 0);
  check(cudaStreamSynchronize(stream));
  pin(0);
}

double get_device(int iterations) {
  int device;
  double begin = now();
  for (int i = 0; i < iterations; i++) check(cudaGetDevice(&device));
  return (now() - begin) / iterations;
}

struct racer {
  pthread_t thread;
  pthread_barrier_t *ready;
  int position, iterations;
  double ns;
};

static void *race(void *argument) {
  struct racer *racer = (struct racer *)argument;
  pin(racer->position);
  check(cudaSetDevice(0));
  get_device(10);
  pthread_barrier_wait(racer->ready);
  /* Threads leave a barrier tens of microseconds apart: time only while all of them run. */
  get_device(racer->iterations / 2);
  racer->ns = get_device(racer->iterations);
  get_device(racer->iterations / 2);
  return NULL;
}

double get_device_on_8_threads(int iterations) {
  struct racer racers[MAX_THREADS];
  pthread_barrier_t ready;
  pthread_barrier_init(&ready, NULL, MAX_THREADS);
  for (int i = 0; i < MAX_THREADS; i++) {
    racers[i].ready = &ready;
    racers[i].position = i;
    racers[i].iterations = iterations;
    if (pthread_create(&racers[i].thread, NULL, race, &racers[i])) abort();
  }
  double total = 0;
  for (int i = 0; i < MAX_THREADS; i++) {
    pthread_join(racers[i].thread, NULL);
    total += racers[i].ns;
  }
  pthread_barrier_destroy(&ready);
  return total / MAX_THREADS;
}

/* Never waits for the stream: the pool would give its memory back to the system. */
double allocate_and_free(int iterations) {
  double begin = now();
  for (int i = 0; i < iterations; i++) {
    void *block;
    check(cudaMallocAsync(&block, BYTES, stream));
    check(cudaFreeAsync(block, stream));
  }
  return (now() - begin) / iterations;
}

double launch(int iterations) {
  double begin = now();
  for (int i = 0; i < iterations; i++) LAUNCH(nothing, stream, 0);
  double ns = (now() - begin) / iterations;
  check(cudaGetLastError());
  check(cudaStreamSynchronize(stream));
  return ns;
}

static __attribute__((noinline)) double descend(int frames, int iterations) {
  volatile double ns = frames > 0 ? descend(frames - 1, iterations) : launch(iterations);
  return ns;
}

double launch_30_frames_deep(int iterations) {
  void *above[MAX_FRAMES];
  return descend(30 - backtrace(above, MAX_FRAMES), iterations);
}

void keep_alive(int count) {
  void *block;
  for (int i = 0; i < count; i++) check(cudaMallocAsync(&block, BYTES, stream));
}

#ifdef __cplusplus
}
#endif
