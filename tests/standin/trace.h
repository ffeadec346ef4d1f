/* How the stand-in's runtime and driver report calls to CUPTI's subscriber. The driver holds the
 * state, as the real one does. */
#pragma once
#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* Returns a failing status to the caller. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    int failure = (call);                                                                          \
    if (failure) return failure;                                                                   \
  } while (0)

enum domain { DRIVER = 1, RUNTIME = 2 };
enum { DRIVER_IDS = 807, RUNTIME_IDS = 523 };

/* The start of CUpti_CallbackData. */
struct callback_data {
  enum { API_ENTER, API_EXIT } site;
  const char *function_name;
  const void *params;
  void *return_value;
  const char *symbol_name;
  CUcontext context;
  uint32_t context_uid;
};

typedef void (*callback_fn)(void *user, int domain, uint32_t id, const struct callback_data *);

struct subscriber {
  _Atomic(callback_fn) callback;
  void *_Atomic user;
  atomic_bool enabled[RUNTIME + 1][DRIVER_IDS];
  /* Whether CUPTI itself sees a call. Disabling ends that, and unsubscribing does not. */
  atomic_bool hooked[RUNTIME + 1][DRIVER_IDS];
};

/* One reported call, from its entry to its exit. */
struct trace {
  enum domain domain;
  uint32_t id;
  struct callback_data data;
};

EXPORT extern struct subscriber standin_subscriber;
EXPORT void standin_enter(struct trace *);
EXPORT void standin_exit(struct trace *);

/* What the real runtime learns through the driver's private tables, with no callback. */
EXPORT CUcontext standin_current_context(void);
EXPORT int standin_device_count(void);

static inline bool traced(enum domain domain, uint32_t id) {
  return atomic_load_explicit(&standin_subscriber.enabled[domain][id], memory_order_acquire);
}

static inline struct trace trace_of(enum domain domain, uint32_t id, const char *name,
                                    const void *params, void *result) {
  return (struct trace){
      .domain = domain,
      .id = id,
      .data = {.function_name = name, .params = params, .return_value = result},
  };
}

/* Defines what a function of a table does. `p` holds its parameters. */
#define BODY(name)                                                                                 \
  int name##_body(__attribute__((unused)) const struct name##_params *p,                           \
                  __attribute__((unused)) bool per_thread)
