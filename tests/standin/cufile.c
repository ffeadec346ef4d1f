/* A stand-in libcufile. Like the real one without nvidia-fs, it goes through a host buffer.
 * Queued and batched transfers keep their order, but are over when they have been submitted. */
#include <cufile.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const CUfileError_t OK = {CU_FILE_SUCCESS, CUDA_SUCCESS};
static const CUfileError_t INVALID = {CU_FILE_INVALID_VALUE, CUDA_SUCCESS};

static CUfileError_t from_cuda(CUresult status) {
  return status == CUDA_SUCCESS ? OK : (CUfileError_t){CU_FILE_CUDA_DRIVER_ERROR, status};
}

CUfileError_t cuFileDriverOpen(void) { return from_cuda(cuInit(0)); }

CUfileError_t cuFileHandleRegister(CUfileHandle_t *file, CUfileDescr_t *description) {
  if (!file || !description || description->type != CU_FILE_HANDLE_TYPE_OPAQUE_FD) return INVALID;
  *file = memcpy(malloc(sizeof(int)), &description->handle.fd, sizeof(int));
  return OK;
}

void cuFileHandleDeregister(CUfileHandle_t file) { free(file); }

CUfileError_t cuFileBufRegister(const void *buffer, size_t length, int flags) {
  return buffer && length && !flags ? OK : INVALID;
}

CUfileError_t cuFileBufDeregister(const void *buffer) { return buffer ? OK : INVALID; }

CUfileError_t cuFileStreamRegister(CUstream stream, unsigned flags) {
  (void)stream;
  return flags < 16 ? OK : INVALID;
}

/* The calling thread needs no context: the buffer's is used. */
static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUdeviceptr buffer) {
  CUcontext current, owner;
  cuCtxGetCurrent(&current);
  if (cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, buffer)) owner = current;
  cuCtxSetCurrent(owner);
  CUresult status = cuMemcpy(to, from, size);
  cuCtxSetCurrent(current);
  return status;
}

static ssize_t transfer(bool writes, CUfileHandle_t file, const void *buffer, size_t size, off_t at,
                        off_t skip) {
  if (!file || !buffer) return -CU_FILE_INVALID_VALUE;
  CUdeviceptr memory = (uintptr_t)buffer + skip;
  char *bounce = malloc(size);
  ssize_t moved = -CU_FILE_CUDA_DRIVER_ERROR;
  if (!writes) {
    moved = pread(*(int *)file, bounce, size, at);
    if (moved > 0 && copy(memory, (uintptr_t)bounce, moved, memory))
      moved = -CU_FILE_CUDA_DRIVER_ERROR;
  } else if (!copy((uintptr_t)bounce, memory, size, memory)) {
    moved = pwrite(*(int *)file, bounce, size, at);
  }
  free(bounce);
  return moved;
}

ssize_t cuFileRead(CUfileHandle_t file, void *buffer, size_t size, off_t at, off_t skip) {
  return transfer(false, file, buffer, size, at, skip);
}

ssize_t cuFileWrite(CUfileHandle_t file, const void *buffer, size_t size, off_t at, off_t skip) {
  return transfer(true, file, buffer, size, at, skip);
}

static ssize_t transfer_runs(bool writes, CUfileHandle_t file, const CUfileIOVec_t *runs,
                             size_t count, off_t at) {
  ssize_t total = 0;
  for (size_t i = 0; i < count; i++) {
    ssize_t moved = transfer(writes, file, runs[i].base, runs[i].len, at + total, 0);
    if (moved < 0) return moved;
    total += moved;
  }
  return total;
}

ssize_t cuFileReadv(CUfileHandle_t file, const CUfileIOVec_t *runs, size_t count, off_t at,
                    unsigned flags) {
  return flags ? -CU_FILE_INVALID_VALUE : transfer_runs(false, file, runs, count, at);
}

ssize_t cuFileWritev(CUfileHandle_t file, const CUfileIOVec_t *runs, size_t count, off_t at,
                     unsigned flags) {
  return flags ? -CU_FILE_INVALID_VALUE : transfer_runs(true, file, runs, count, at);
}

CUfileError_t cuFileReadAsync(CUfileHandle_t file, void *buffer, size_t *size, off_t *at,
                              off_t *skip, ssize_t *moved, CUstream stream) {
  CUresult status = cuStreamSynchronize(stream);
  if (!status) *moved = transfer(false, file, buffer, *size, *at, *skip);
  return from_cuda(status);
}

CUfileError_t cuFileWriteAsync(CUfileHandle_t file, void *buffer, size_t *size, off_t *at,
                               off_t *skip, ssize_t *moved, CUstream stream) {
  CUresult status = cuStreamSynchronize(stream);
  if (!status) *moved = transfer(true, file, buffer, *size, *at, *skip);
  return from_cuda(status);
}

struct batch {
  unsigned capacity, finished;
  CUfileIOEvents_t events[];
};

CUfileError_t cuFileBatchIOSetUp(CUfileBatchHandle_t *handle, unsigned capacity) {
  struct batch *batch = calloc(1, sizeof *batch + capacity * sizeof *batch->events);
  batch->capacity = capacity;
  *handle = batch;
  return OK;
}

CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t handle, unsigned count,
                                  CUfileIOParams_t *entries, unsigned flags) {
  struct batch *batch = handle;
  if (flags || !count || count > batch->capacity - batch->finished) return INVALID;
  for (CUfileIOParams_t *it = entries; it < entries + count; it++) {
    ssize_t moved = transfer(it->opcode == CUFILE_WRITE, it->fh, it->u.batch.devPtr_base,
                             it->u.batch.size, it->u.batch.file_offset, it->u.batch.devPtr_offset);
    batch->events[batch->finished++] = (CUfileIOEvents_t){
        it->cookie, moved < 0 ? CUFILE_FAILED : CUFILE_COMPLETE, moved == -1 ? -errno : moved};
  }
  return OK;
}

CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t handle, unsigned least, unsigned *count,
                                     CUfileIOEvents_t *events, struct timespec *timeout) {
  struct batch *batch = handle;
  /* No more will finish, so this wait would never end. */
  if (least > batch->finished && !timeout) return INVALID;
  if (*count > batch->finished) *count = batch->finished;
  batch->finished -= *count;
  memcpy(events, batch->events, *count * sizeof *events);
  memmove(batch->events, batch->events + *count, batch->finished * sizeof *events);
  return OK;
}

void cuFileBatchIODestroy(CUfileBatchHandle_t batch) { free(batch); }
