/* What the parts of the stand-in driver share. */
#pragma once
#include <pthread.h>
#include <standin/function.h>
#include <stdlib.h>
#include <string.h>

#define TABLE <standin/driver_calls.h>
#include "../bodies.h"
#include "../machine.h"

/* device.c */

#define DEVICE_BYTES (80ull << 30)

/* A visible device and its primary context, the only kind there is. */
struct CUctx_st {
  int ordinal;
  int index; /* in the machine */
  atomic_uint uid;
  atomic_int references;
  atomic_int raised; /* a kernel's exception, which nobody has waited for yet */
  atomic_int sticky; /* the same, once somebody has */
  _Alignas(64) atomic_size_t used;
};

int device_context(CUdevice ordinal, CUcontext *context);
int usable_context(CUcontext *context);
int notice_exception(CUcontext context);

/* queue.c */

/* Where work is ordered. It is a value, so that queued work may outlive its stream. */
struct lane {
  uint64_t id;
  CUcontext context;
  enum { LEGACY, BLOCKING, NON_BLOCKING, EVERY_LANE } kind;
};

struct work {
  void (*run)(const struct work *); /* null for a marker */
  CUcontext context;
  bool on_host;   /* never runs on the caller's thread */
  void *owned;    /* freed when the work is done */
  union {
    struct {
      void *to;
      const void *from;
      size_t bytes;
      int value;
    };
    struct {
      CUhostFn function;
      void *data;
    };
    struct {
      CUfunction kernel;
      uint64_t arguments[STANDIN_MAX_ARGUMENTS];
    };
  };
};

uint64_t queue_push(struct lane, struct work); /* returns a ticket, or 0 if it has run */
bool queue_idle(struct lane);
void queue_drain(struct lane);
void ticket_wait(uint64_t ticket);

/* stream.c */

struct CUstream_st {
  struct lane lane;
  CUgraph capture;
};

int resolve_stream(CUstream handle, bool per_thread, CUstream *stream);
int submit(CUstream, struct work);
int synchronize(CUstream);
int synchronize_device(CUcontext);

/* graph.c */

int capture_work(CUgraph, struct work);
int refuse(CUstream, int status); /* fails a call, and with it the stream's capture */
int outside_capture(void);        /* fails a call that is unsafe during this thread's capture */

/* regions.c */

enum memory { PAGEABLE, DEVICE, PINNED, REGISTERED, MANAGED, GRAPH, MAPPED };

struct region {
  CUdeviceptr base;
  size_t bytes;
  enum memory kind;
  CUcontext context;
  CUmemGenericAllocationHandle handle;
};

void region_add(struct region);
struct region region_at(CUdeviceptr address); /* its kind is PAGEABLE if there is none */
bool region_take(CUdeviceptr base, struct region *);
bool region_of(CUcontext, struct region *); /* any allocation that the context owns */

/* memory.c */

int charge(CUcontext, size_t bytes);
void free_all(CUcontext);
