/* The steps of steps.c, and more that use NCCL. Each transfer goes from `device` to `device2`. */
#include "../standin/libraries/nccl_types.h"
#include "steps/step.h"

#include "steps/api.h"
#include "steps/copies.h"
#include "steps/launches.h"
#include "steps/process.h"

enum { COUNT = 256 };

static void *nccl, *comm, *other;
static int type = 7; /* ncclFloat32 */

#define NCCL(name, ...) ((int (*)(__VA_ARGS__))find_function(nccl, "nccl" #name))

STEP(load_nccl) { return !(nccl = open_library(rest)); }

STEP(async_error) {
  int error = -1, status = NCCL(CommGetAsyncError, void *, int *)(comm, &error);
  return status ? -status : error;
}

/* settled STEP: its status, once the communicator is no longer busy. */
STEP(settled) {
  long status = run(rest);
  while (status == IN_PROGRESS) status = step_async_error(rest);
  return status;
}

/* init RANKS blocking|non_blocking: the last rank's communicator. */
STEP(init) {
  struct id id;
  int ranks = next_number(&rest);
  int blocking = next_choice(&rest, "non_blocking blocking");
  struct config config = {sizeof config, 0xcafebeef, 21403, blocking};
  TRY(NCCL(GetUniqueId, struct id *)(&id));
  return NCCL(CommInitRankConfig, void **, int, struct id, int, struct config *)(
      &comm, ranks, id, ranks - 1, &config);
}

/* Changes to a second communicator, or back. */
STEP(swap) {
  void *last = comm;
  comm = other;
  other = last;
  return 0;
}

STEP(abort_comm) { return NCCL(CommAbort, void *)(comm); }
STEP(destroy_comm) { return NCCL(CommDestroy, void *)(comm); }
STEP(group_start) { return NCCL(GroupStart, void)(); }
STEP(group_end) { return NCCL(GroupEnd, void)(); }

/* type NUMBER: an ncclDataType_t. */
STEP(type) { return !(type = next_number(&rest)); }

STEP(all_reduce) {
  return NCCL(AllReduce, void *, void *, size_t, int, int, void *, cudaStream_t)(
      buffers[0], buffers[1], COUNT, type, 0, comm, stream);
}

/* Whether the stand-in's latest all_reduce came straight from this program. */
STEP(came_straight) {
  Dl_info caller, own;
  return dladdr(*(void **)dlsym(nccl, "standin_caller"), &caller) && dladdr(&nccl, &own) &&
         caller.dli_fbase == own.dli_fbase;
}

STEP(all_gather) {
  return NCCL(AllGather, void *, void *, size_t, int, void *, cudaStream_t)(
      buffers[0], buffers[1], COUNT, type, comm, stream);
}

/* reduce ROOT */
STEP(reduce) {
  return NCCL(Reduce, void *, void *, size_t, int, int, int, void *, cudaStream_t)(
      buffers[0], buffers[1], COUNT, type, 0, next_number(&rest), comm, stream);
}

/* With one rank, only a transfer to itself waits for the end of its group. */
STEP(send) {
  return NCCL(Send, void *, size_t, int, int, void *, cudaStream_t)(
      buffers[0], COUNT, type, 0, comm, stream);
}

STEP(receive) {
  return NCCL(Recv, void *, size_t, int, int, void *, cudaStream_t)(
      buffers[1], COUNT, type, 0, comm, stream);
}

/* received: each run of equal bytes in `device2`, as [byte, length]. */
STEP(received) {
  TRY(stage(1, staging, buffers[1]));
  for (int start = 0, end; start < BUFFER_BYTES; start = end) {
    for (end = start; end < BUFFER_BYTES && staging[end] == staging[start];) end++;
    ANSWER("%c[%d,%d]", start ? ',' : '[', staging[start], end - start);
  }
  return ANSWER("]");
}

int main(int argc, char **argv) { return serve(argc, argv); }
