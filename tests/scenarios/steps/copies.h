/* Steps that copy between named buffers. Kernels fill and read the buffers, so that a rule on
 * copies sees only the `copy` step. */
#pragma once
#include "streams.h"

#define BUFFERS "device device2 managed pinned pinned2 pageable pageable2"
enum { FIRST_MANAGED = 2, FIRST_PINNED = 3, FIRST_PAGEABLE = 5, BUFFER_COUNT = 7 };
enum { BUFFER_BYTES = 4096 };

static unsigned char *buffers[BUFFER_COUNT], *staging;

KERNEL(transfer, (unsigned char *, to), (unsigned char *, from)) {
  for (int i = 0; i < BUFFER_BYTES; i++) to[i] = from[i];
}

STEP(prepare_copies) {
  TRY(cudaMallocHost((void **)&staging, BUFFER_BYTES));
  for (int i = 0; i < BUFFER_COUNT; i++) {
    void **buffer = (void **)&buffers[i];
    if (i >= FIRST_PAGEABLE)
      *buffer = malloc(BUFFER_BYTES);
    else if (i >= FIRST_PINNED)
      TRY(cudaMallocHost(buffer, BUFFER_BYTES));
    else if (i >= FIRST_MANAGED)
      TRY(cudaMallocManaged(buffer, BUFFER_BYTES, cudaMemAttachGlobal));
    else
      TRY(cudaMalloc(buffer, BUFFER_BYTES));
  }
  return 0;
}

/* Waits for the stream, then moves a buffer's bytes to or from `staging`. */
static long stage(int buffer, unsigned char *to, unsigned char *from) {
  if (buffer < FIRST_PINNED) LAUNCH(transfer, stream, to, from);
  TRY(cudaStreamSynchronize(stream));
  if (buffer >= FIRST_PINNED) memcpy(to, from, BUFFER_BYTES);
  return 0;
}

/* fill BUFFER BYTE */
STEP(fill) {
  int buffer = next_choice(&rest, BUFFERS);
  memset(staging, next_number(&rest), BUFFER_BYTES);
  return stage(buffer, buffers[buffer], staging);
}

static long answer_differences(const unsigned char *bytes, long expected) {
  const char *separator = "";
  ANSWER("[");
  for (int bit = 0; bit < 8 * BUFFER_BYTES; bit++) {
    if (!((bytes[bit / 8] ^ expected) >> bit % 8 & 1)) continue;
    ANSWER("%s%d", separator, bit);
    separator = ",";
  }
  return ANSWER("]");
}

/* differences BUFFER BYTE: the offsets of the bits that differ from a buffer full of BYTE. */
STEP(differences) {
  int buffer = next_choice(&rest, BUFFERS);
  TRY(stage(buffer, staging, buffers[buffer]));
  return answer_differences(staging, next_number(&rest));
}

/* The same for a host buffer, without waiting for the stream. */
STEP(differences_now) {
  int buffer = next_choice(&rest, BUFFERS);
  return answer_differences(buffers[buffer], next_number(&rest));
}

/* Two halves. */
static long copy_batch(unsigned char *to, unsigned char *from) {
  enum { HALF = BUFFER_BYTES / 2 };
  void *targets[] = {to, to + HALF}, *sources[] = {from, from + HALF};
  size_t sizes[] = {HALF, HALF}, first = 0;
  struct cudaMemcpyAttributes attributes;
  memset(&attributes, 0, sizeof attributes);
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  cudaStream_t on = stream ? stream : cudaStreamPerThread;
#if CUDART_VERSION >= 13000
  return cudaMemcpyBatchAsync(targets, (const void *const *)sources, sizes, 2, &attributes, &first,
                              1, on);
#else
  size_t failed;
  return cudaMemcpyBatchAsync(targets, sources, sizes, 2, &attributes, &first, 1, &failed, on);
#endif
}

/* copy HOW FROM TO */
STEP(copy) {
  enum { SYNC, ASYNCHRONOUS, INFERRED, BATCH, BY_DRIVER };
  int how = next_choice(&rest, "sync async inferred batch driver");
  int source = next_choice(&rest, BUFFERS), target = next_choice(&rest, BUFFERS);
  unsigned char *from = buffers[source], *to = buffers[target];
  enum cudaMemcpyKind kind =
      (enum cudaMemcpyKind)(2 * (source < FIRST_PINNED) + (target < FIRST_PINNED));
  switch (how) {
  case SYNC:
    return cudaMemcpy(to, from, BUFFER_BYTES, kind);
  case ASYNCHRONOUS:
    return cudaMemcpyAsync(to, from, BUFFER_BYTES, kind, stream);
  case INFERRED:
    return cudaMemcpyAsync(to, from, BUFFER_BYTES, cudaMemcpyDefault, stream);
  case BATCH:
    return copy_batch(to, from);
  default:
    return cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, BUFFER_BYTES, stream);
  }
}

/* memset BUFFER BYTE */
STEP(memset) {
  int buffer = next_choice(&rest, BUFFERS);
  return cudaMemsetAsync(buffers[buffer], next_number(&rest), BUFFER_BYTES, stream);
}
