/* What the parts of the stand-in runtime share. */
#pragma once
#include <cuda_runtime.h>
#include <standin/function.h>

#define TABLE <standin/runtime_calls.h>
#include "../bodies.h"

/* The form of a driver function that matches the runtime function's default stream. */
#define PTSZ(name) (per_thread ? name##_ptsz : name)
#define PTDS(name) (per_thread ? name##_ptds : name)

extern __thread int standin_last_error;

/* Starts the driver, once. A failure is remembered for good. */
int standin_start_driver(void);

/* Gives the thread a context, if it has none. */
int standin_need_context(void);

/* Defines a function that is one driver call. */
#define FORWARD(name, call)                                                                        \
  BODY(name) {                                                                                     \
    TRY(standin_need_context());                                                                   \
    return call;                                                                                   \
  }
