/* Streams, events, and waiting for them. */
#include <unistd.h>

#include "driver.h"

struct CUevent_st {
  CUcontext context;
  _Atomic uint64_t ticket;
};

static _Atomic uint64_t last_lane = MAX_DEVICES;

int resolve_stream(CUstream handle, bool per_thread, CUstream *stream) {
  /* A legacy stream is the same lane in every thread. */
  static __thread struct CUstream_st legacy, own[MAX_DEVICES];
  /* A stream that the program made needs no current context. */
  if ((uintptr_t)handle > (uintptr_t)CU_STREAM_PER_THREAD) {
    *stream = handle;
    return handle->lane.context->sticky;
  }
  CUcontext context;
  TRY(usable_context(&context));
  if (!handle) handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) {
    handle = &legacy;
    handle->lane = (struct lane){context->ordinal + 1, context, LEGACY};
  } else {
    handle = &own[context->ordinal];
    if (!handle->lane.id) handle->lane = (struct lane){++last_lane, context, BLOCKING};
  }
  *stream = handle;
  return CUDA_SUCCESS;
}

int submit(CUstream stream, struct work work) {
  if (stream->capture) return capture_work(stream->capture, work);
  queue_push(stream->lane, work);
  return CUDA_SUCCESS;
}

int synchronize(CUstream stream) {
  if (stream->capture) return refuse(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  queue_drain(stream->lane);
  return notice_exception(stream->lane.context);
}

int synchronize_device(CUcontext context) {
  queue_drain((struct lane){.context = context, .kind = EVERY_LANE});
  return notice_exception(context);
}

BODY(cuCtxSynchronize_v2) {
  CUcontext context;
  TRY(usable_context(&context));
  TRY(outside_capture());
  return synchronize_device(p->ctx ? p->ctx : context);
}

BODY(cuCtxSynchronize) {
  return cuCtxSynchronize_v2_body(&(struct cuCtxSynchronize_v2_params){NULL}, false);
}

BODY(cuStreamCreate) {
  CUcontext context;
  TRY(usable_context(&context));
  if (!p->phStream || p->Flags > CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  *p->phStream = calloc(1, sizeof **p->phStream);
  (*p->phStream)->lane = (struct lane){++last_lane, context, p->Flags ? NON_BLOCKING : BLOCKING};
  return CUDA_SUCCESS;
}

BODY(cuStreamDestroy_v2) {
  if ((uintptr_t)p->hStream <= (uintptr_t)CU_STREAM_PER_THREAD) return CUDA_ERROR_INVALID_HANDLE;
  TRY(p->hStream->lane.context->sticky);
  free(p->hStream);
  return CUDA_SUCCESS;
}

BODY(cuStreamSynchronize) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  TRY(outside_capture());
  return synchronize(stream);
}

BODY(cuStreamQuery) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  return queue_idle(stream->lane) ? synchronize(stream) : CUDA_ERROR_NOT_READY;
}

BODY(cuStreamGetCtx) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  *p->pctx = stream->lane.context;
  return CUDA_SUCCESS;
}

static void wait_for_value(const struct work *work) {
  while ((int)(*(const atomic_uint *)work->from - (unsigned)work->value) < 0) usleep(500);
}

BODY(cuStreamWaitValue32_v2) {
  CUstream stream;
  TRY(resolve_stream(p->stream, per_thread, &stream));
  if (p->flags || region_at(p->addr).kind == PAGEABLE) return CUDA_ERROR_INVALID_VALUE;
  struct work work = {.run = wait_for_value, .on_host = true, .from = (void *)p->addr};
  work.value = (int)p->value;
  return submit(stream, work);
}

BODY(cuEventCreate) {
  CUcontext context;
  TRY(usable_context(&context));
  if (!p->phEvent) return CUDA_ERROR_INVALID_VALUE;
  *p->phEvent = calloc(1, sizeof **p->phEvent);
  (*p->phEvent)->context = context;
  return CUDA_SUCCESS;
}

static int usable_event(CUevent event) {
  return event ? event->context->sticky : CUDA_ERROR_INVALID_HANDLE;
}

BODY(cuEventDestroy_v2) {
  TRY(usable_event(p->hEvent));
  free(p->hEvent);
  return CUDA_SUCCESS;
}

BODY(cuEventRecord) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  TRY(usable_event(p->hEvent));
  if (!stream->capture) p->hEvent->ticket = queue_push(stream->lane, (struct work){0});
  return CUDA_SUCCESS;
}

BODY(cuEventSynchronize) {
  TRY(usable_event(p->hEvent));
  ticket_wait(p->hEvent->ticket);
  return notice_exception(p->hEvent->context);
}
