/* Calls the subscriber. */
#include "driver.h"

struct subscriber standin_subscriber;

/* Shared by a reported call and those beneath it. */
static __thread uint32_t correlation_id;

/* Threads take ids in blocks, so that they do not contend. */
static uint32_t next_correlation_id(void) {
  enum { BLOCK = 4096 };
  static atomic_uint taken;
  static __thread uint32_t last;
  if (last % BLOCK == 0) last = atomic_fetch_add(&taken, BLOCK);
  return ++last;
}

static void report(struct trace *trace) {
  CUcontext context = standin_current_context();
  trace->data.context = context;
  trace->data.context_uid = context ? context->uid : 0;
  callback_fn callback = standin_subscriber.callback;
  if (callback) callback(standin_subscriber.user, trace->domain, trace->id, &trace->data);
}

void standin_enter(struct trace *trace) {
  trace->outer_correlation_id = correlation_id;
  if (!correlation_id) correlation_id = next_correlation_id();
  trace->data.correlation_id = correlation_id;
  trace->data.correlation_data = &trace->correlation_data;
  trace->data.site = API_ENTER;
  report(trace);
}

void standin_exit(struct trace *trace) {
  trace->data.site = API_EXIT;
  /* A callback that was disabled during the call loses its exit. */
  if (traced(trace->domain, trace->id)) report(trace);
  correlation_id = trace->outer_correlation_id;
}
