/* Steps that run another step: many times, on other threads, in other processes, or at exit. */
#pragma once
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "streams.h"

enum { MAX_THREADS = 64 };

/* repeat N STEP: answers the list of results. */
STEP(repeat) {
  long count = next_number(&rest);
  for (long i = 0; i < count; i++) {
    long result = run(rest);
    ANSWER("%s%ld", i ? "," : "[", result);
  }
  return ANSWER("]");
}

/* timed STEP: answers [result, milliseconds]. */
STEP(timed) {
  struct timespec from, to;
  clock_gettime(CLOCK_MONOTONIC, &from);
  long result = run(rest);
  clock_gettime(CLOCK_MONOTONIC, &to);
  long nanos = (to.tv_sec - from.tv_sec) * 1000000000 + to.tv_nsec - from.tv_nsec;
  return ANSWER("[%ld,%ld]", result, nanos / 1000000);
}

STEP(resident_kib) { return resident_kib(); }

/* keeps_errno STEP: answers 1 if the step leaves errno alone. */
STEP(keeps_errno) {
  errno = EDOM;
  run(rest);
  return errno == EDOM;
}

struct job {
  char *step;
  const char *name;
  long count, failures, result;
  pthread_barrier_t *start;
  cudaStream_t stream;
};

static void *work(void *argument) {
  struct job *job = (struct job *)argument;
  quiet = 1;
  stream = job->stream;
  if (job->name) pthread_setname_np(pthread_self(), job->name);
  if (job->start) pthread_barrier_wait(job->start);
  for (long i = 0; i != job->count; i++) job->failures += (job->result = run(job->step)) != 0;
  return NULL;
}

static pthread_t start_thread(void *(*function)(void *), void *argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, argument)) bad_step("pthread_create", "failed");
  return thread;
}

/* threads T N STEP: T threads run it N times each. Answers how often it failed. */
STEP(threads) {
  long count = next_number(&rest), times = next_number(&rest), failures = 0;
  struct job jobs[MAX_THREADS];
  pthread_t threads[MAX_THREADS];
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, count);
  for (long i = 0; i < count; i++) {
    struct job job = {rest, NULL, times, 0, 0, &start, stream};
    jobs[i] = job;
    threads[i] = start_thread(work, &jobs[i]);
  }
  for (long i = 0; i < count; i++) {
    pthread_join(threads[i], NULL);
    failures += jobs[i].failures;
  }
  return failures;
}

/* on_thread NAME STEP */
STEP(on_thread) {
  struct word name = next_word(&rest);
  struct job job = {rest, name.text, 1, 0, 0, NULL, stream};
  pthread_join(start_thread(work, &job), NULL);
  return job.result;
}

static struct job started;
static pthread_t started_thread;

/* start STEP: runs it on another thread, whose result `join` waits for. */
STEP(start) {
  started.step = strdup(rest);
  started.count = 1;
  started_thread = start_thread(work, &started);
  return 0;
}

/* then_idle STEP: for a thread that is to stay. */
STEP(then_idle) {
  long status = run(rest);
  while (!status) pause();
  return status;
}

STEP(cancel) { return pthread_cancel(started_thread); }

STEP(join) {
  pthread_join(started_thread, NULL);
  free(started.step);
  return started.result;
}

/* background T STEP: T threads run it until the process ends. */
STEP(background) {
  for (long left = next_number(&rest); left; left--) {
    struct job *job = (struct job *)calloc(1, sizeof *job);
    job->step = strdup(rest);
    job->count = -1;
    pthread_detach(start_thread(work, job));
  }
  return 0;
}

static pthread_key_t dying_key;

/* Puts itself off once, so that it runs after every other destructor of its thread. */
static void work_last(void *argument) {
  struct job *job = (struct job *)argument;
  if (job->count++ == 0)
    pthread_setspecific(dying_key, job);
  else
    job->result = run(job->step);
}

static void *work_and_die(void *argument) {
  run(((struct job *)argument)->step);
  pthread_setspecific(dying_key, argument);
  return NULL;
}

/* on_dying_thread STEP: runs it on a new thread, and again while that thread ends. */
STEP(on_dying_thread) {
  struct job job = {rest, NULL, 0, 0, -1, NULL, stream};
  pthread_key_create(&dying_key, work_last);
  pthread_join(start_thread(work_and_die, &job), NULL);
  pthread_key_delete(dying_key);
  return job.result;
}

static char *exit_step;
static void run_exit_step(void) { run_and_answer(exit_step); }

/* at_exit STEP: its answer is the program's last line. */
STEP(at_exit) {
  exit_step = strdup(rest);
  return atexit(run_exit_step);
}

static int spins;

static void *spin(void *unused) {
  while (__atomic_load_n(&spins, __ATOMIC_RELAXED)) continue;
  return unused;
}

/* deaf_thread 1|0: starts or ends a thread that never sleeps, and blocks all signals. */
STEP(deaf_thread) {
  sigset_t all, before;
  __atomic_store_n(&spins, (int)next_number(&rest), __ATOMIC_RELAXED);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_detach(start_thread(spin, NULL));
  return pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static long wait_for(pid_t child) {
  int status;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* fork STEP: a child runs it in silence, and exits with its result. */
STEP(fork) {
  fflush(stdout);
  pid_t child = fork();
  if (child) return wait_for(child);
  quiet = 1;
  exit(run(rest));
}

/* spawn STEP: a fresh copy of this program answers it. */
STEP(spawn) {
  char program[4096] = "", line[4096];
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) bad_step("readlink", "failed");
  snprintf(line, sizeof line, "answer_and_exit %s", rest);
  pid_t child = fork();
  if (!child) {
    execl(program, program, line, (char *)NULL);
    _exit(BAD_STEP);
  }
  long status = wait_for(child);
  answered = status == 0;
  return status;
}

/* The child's side of `spawn`. The parent ends the line. */
STEP(answer_and_exit) {
  long result = run(rest);
  if (!answered) printf("%ld", result);
  exit(0);
}

/* from_library STEP: runs it beneath libcaller.so. */
STEP(from_library) {
  typedef long (*through_fn)(long (*)(char *), char *);
  return ((through_fn)find_function(open_library("libcaller.so"), "call_through"))(run, rest);
}

__attribute__((noinline)) static long spill_to_host(char *step) {
  volatile long result = run(step); /* not a tail call, so that this frame stays */
  return result;
}

/* from_function STEP: runs it beneath the static function spill_to_host. */
STEP(from_function) { return spill_to_host(rest); }
