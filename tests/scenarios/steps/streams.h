/* Steps about streams and events. Other steps put their work in `stream`. */
#pragma once
#include <errno.h>
#include <semaphore.h>
#include <time.h>

#include "../kernel.h"
#include "step.h"

static __thread cudaStream_t stream; /* at first the thread's default stream */
static __thread cudaEvent_t event;

STEP(create_stream) {
  cudaStream_t created;
  TRY(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
  stream = created;
  return 0;
}

STEP(destroy_stream) {
  TRY(cudaStreamDestroy(stream));
  stream = NULL;
  return 0;
}

STEP(legacy_stream) {
  stream = cudaStreamLegacy;
  return 0;
}

STEP(sync) { return cudaDeviceSynchronize(); }
STEP(sync_stream) { return cudaStreamSynchronize(stream); }
STEP(query_stream) { return cudaStreamQuery(stream); }
STEP(create_event) { return cudaEventCreate(&event); }
STEP(destroy_event) { return cudaEventDestroy(event); }
STEP(record_event) { return cudaEventRecord(event, stream); }
STEP(sync_event) { return cudaEventSynchronize(event); }

static sem_t gate;

static void wait_at_gate(void *millis) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  long nanos = until.tv_nsec + (long)millis * 1000000;
  until.tv_sec += nanos / 1000000000;
  until.tv_nsec = nanos % 1000000000;
  while (sem_timedwait(&gate, &until) && errno == EINTR) continue;
}

/* hold MILLIS: keeps the stream busy for that long, or until `let_go`. */
STEP(hold) {
  sem_init(&gate, 0, 0);
  return cudaLaunchHostFunc(stream, wait_at_gate, (void *)next_number(&rest));
}

STEP(let_go) { return sem_post(&gate); }
