/* libnccl: a communicator whose other ranks hold the same data as this one. As in NCCL, work is
 * queued until the outermost group ends, and each call first asks for the communicator's error. */
#include <cuda.h>
#include <stdlib.h>

#include "nccl_types.h"

enum { SUCCESS, CUDA_ERROR, INVALID_ARGUMENT = 4, INVALID_USAGE };
enum { MAX_COMMS = 8, MAX_TASKS = 16 };

struct task {
  const char *from;
  char *to;
  size_t bytes;
  CUstream stream;
};

struct comm {
  int ranks, rank, blocking, error;
  int polls; /* A non-blocking launch comes only when it has been asked after this often. */
  int queued;
  struct task tasks[MAX_TASKS];
  const void *sent;
  CUstream last_stream;
};

/* Where the latest ncclAllReduce was called from. */
void *standin_caller;

static struct comm comms[MAX_COMMS];
static __thread int depth, group_error;
static __thread struct comm *joined[MAX_COMMS];

static int launch(struct comm *comm) {
  int status = SUCCESS;
  for (struct task *task = comm->tasks; task < comm->tasks + comm->queued; task++) {
    CUdeviceptr from = (CUdeviceptr)(task->from ? task->from : comm->sent);
    if (cuMemcpyAsync((CUdeviceptr)task->to, from, task->bytes, task->stream)) status = CUDA_ERROR;
    comm->last_stream = task->stream;
  }
  comm->queued = 0;
  return status;
}

__attribute__((noipa)) int ncclCommGetAsyncError(struct comm *comm, int *error) {
  if (!comm || !error) return INVALID_ARGUMENT;
  if (comm->error == IN_PROGRESS && !--comm->polls) comm->error = launch(comm);
  *error = comm->error;
  return SUCCESS;
}

static int ready(struct comm *comm) {
  int error = SUCCESS;
  ncclCommGetAsyncError(comm, &error);
  return error == IN_PROGRESS ? INVALID_ARGUMENT : error;
}

static int end_group(void) {
  if (!depth) return INVALID_USAGE;
  if (--depth) return SUCCESS;
  int status = group_error;
  for (int i = 0; i < MAX_COMMS; i++) {
    struct comm *comm = joined[i];
    joined[i] = NULL;
    if (!comm) continue;
    if (group_error) comm->queued = 0;
    if (!comm->blocking) {
      status = comm->error = group_error ? group_error : IN_PROGRESS;
      comm->polls = 3;
    } else if (launch(comm)) {
      status = CUDA_ERROR;
    }
  }
  group_error = SUCCESS;
  return status;
}

/* Queues `copies` copies of the data, end to end. Without a source, it is what was sent. */
static int enqueue(const void *from, char *to, size_t count, int type, int copies,
                   struct comm *comm, CUstream stream) {
  static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
  if (!comm) {
    if (depth) group_error = INVALID_ARGUMENT;
    return INVALID_ARGUMENT;
  }
  depth++;
  int status = ready(comm);
  if (status) {
    group_error = status;
    if (!comm->blocking) comm->error = status;
  } else {
    size_t bytes = count * sizes[type];
    joined[comm - comms] = comm;
    if (!to) comm->sent = from;
    for (int i = 0; i < copies; i++)
      comm->tasks[comm->queued++] = (struct task){from, to + i * bytes, bytes, stream};
  }
  int ended = end_group();
  if (!ended && !comm->blocking) ncclCommGetAsyncError(comm, &status);
  return ended ? ended : status;
}

int ncclGroupStart(void) {
  depth++;
  return SUCCESS;
}

int ncclGroupEnd(void) { return end_group(); }

int ncclGetUniqueId(struct id *id) {
  *id = (struct id){{0}};
  return SUCCESS;
}

/* A communicator takes the address of one that has gone. */
int ncclCommInitRankConfig(struct comm **out, int ranks, struct id id, int rank,
                           struct config *config) {
  (void)id;
  for (*out = comms; (*out)->ranks;) ++*out;
  **out = (struct comm){.ranks = ranks, .rank = rank, .blocking = !config || config->blocking};
  return SUCCESS;
}

static int reclaim(struct comm *comm) {
  if (comm->last_stream) cuStreamSynchronize(comm->last_stream);
  comm->ranks = 0;
  return SUCCESS;
}

int ncclCommAbort(struct comm *comm) { return reclaim(comm); }

int ncclCommDestroy(struct comm *comm) {
  int status = ready(comm);
  return status ? status : reclaim(comm);
}

int ncclCommCount(struct comm *comm, int *ranks) {
  *ranks = comm->ranks;
  return ready(comm);
}

int ncclCommUserRank(struct comm *comm, int *rank) {
  *rank = comm->rank;
  return ready(comm);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation,
                  struct comm *comm, CUstream stream) {
  standin_caller = __builtin_return_address(0);
  return enqueue(from, to, count, type, 1, comm, stream);
}

int ncclReduce(const void *from, void *to, size_t count, int type, int operation, int root,
               struct comm *comm, CUstream stream) {
  return enqueue(from, to, count, type, root == comm->rank, comm, stream);
}

int ncclAllGather(const void *from, void *to, size_t count, int type, struct comm *comm,
                  CUstream stream) {
  return enqueue(from, to, count, type, comm->ranks, comm, stream);
}

int ncclSend(const void *from, size_t count, int type, int peer, struct comm *comm,
             CUstream stream) {
  return enqueue(from, NULL, count, type, 0, comm, stream);
}

int ncclRecv(void *to, size_t count, int type, int peer, struct comm *comm,
             CUstream stream) {
  return enqueue(NULL, to, count, type, 1, comm, stream);
}
