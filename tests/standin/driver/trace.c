/* Calls the subscriber. */
#include "driver.h"

struct subscriber standin_subscriber;

/* As in CUPTI 13.0, a call whose callback is disabled midway stays open for good, and a thread
 * with too many open calls gets no more entries. */
enum { MAX_OPEN_CALLS = 3 };
static __thread int open_calls;

static void report(struct trace *trace) {
  CUcontext context = standin_current_context();
  trace->data.context = context;
  trace->data.context_uid = context ? context->uid : 0;
  callback_fn callback = standin_subscriber.callback;
  if (callback) callback(standin_subscriber.user, trace->domain, trace->id, &trace->data);
}

void standin_enter(struct trace *trace) {
  trace->data.site = API_ENTER;
  if (++open_calls <= MAX_OPEN_CALLS) report(trace);
}

void standin_exit(struct trace *trace) {
  trace->data.site = API_EXIT;
  open_calls -= atomic_load_explicit(&standin_subscriber.hooked[trace->domain][trace->id],
                                     memory_order_relaxed);
  /* A callback that was disabled during the call loses its exit. */
  if (traced(trace->domain, trace->id)) report(trace);
}
