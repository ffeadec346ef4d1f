/* The part of cuFile that the stand-in has. */
#pragma once
#include <cuda.h>
#include <sys/types.h>
#include <time.h>

typedef enum {
  CU_FILE_SUCCESS,
  CU_FILE_CUDA_DRIVER_ERROR = 5011,
  CU_FILE_INVALID_VALUE = 5022,
} CUfileOpError;

typedef struct {
  CUfileOpError err;
  CUresult cu_err;
} CUfileError_t;

typedef void *CUfileHandle_t, *CUfileBatchHandle_t;

typedef struct {
  enum { CU_FILE_HANDLE_TYPE_OPAQUE_FD = 1 } type;
  union {
    int fd;
    void *handle;
  } handle;
  const void *fs_ops;
} CUfileDescr_t;

typedef struct {
  void *base;
  size_t len;
} CUfileIOVec_t;

typedef struct {
  enum { CUFILE_BATCH = 1 } mode;
  union {
    struct {
      void *devPtr_base;
      off_t file_offset, devPtr_offset;
      size_t size;
    } batch;
  } u;
  CUfileHandle_t fh;
  enum { CUFILE_READ, CUFILE_WRITE } opcode;
  void *cookie;
} CUfileIOParams_t;

typedef struct {
  void *cookie;
  enum { CUFILE_COMPLETE = 0x10, CUFILE_FAILED = 0x40 } status;
  size_t ret;
} CUfileIOEvents_t;

#pragma GCC visibility push(default)
CUfileError_t cuFileDriverOpen(void);
CUfileError_t cuFileHandleRegister(CUfileHandle_t *file, CUfileDescr_t *description);
void cuFileHandleDeregister(CUfileHandle_t file);
CUfileError_t cuFileBufRegister(const void *buffer, size_t length, int flags);
CUfileError_t cuFileBufDeregister(const void *buffer);
CUfileError_t cuFileStreamRegister(CUstream stream, unsigned flags);
ssize_t cuFileRead(CUfileHandle_t file, void *buffer, size_t size, off_t at, off_t skip);
ssize_t cuFileWrite(CUfileHandle_t file, const void *buffer, size_t size, off_t at, off_t skip);
ssize_t cuFileReadv(CUfileHandle_t file, const CUfileIOVec_t *runs, size_t count, off_t at,
                    unsigned flags);
ssize_t cuFileWritev(CUfileHandle_t file, const CUfileIOVec_t *runs, size_t count, off_t at,
                     unsigned flags);
CUfileError_t cuFileReadAsync(CUfileHandle_t file, void *buffer, size_t *size, off_t *at,
                              off_t *skip, ssize_t *moved, CUstream stream);
CUfileError_t cuFileWriteAsync(CUfileHandle_t file, void *buffer, size_t *size, off_t *at,
                               off_t *skip, ssize_t *moved, CUstream stream);
CUfileError_t cuFileBatchIOSetUp(CUfileBatchHandle_t *batch, unsigned capacity);
CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t batch, unsigned count,
                                  CUfileIOParams_t *entries, unsigned flags);
CUfileError_t cuFileBatchIOGetStatus(CUfileBatchHandle_t batch, unsigned least, unsigned *count,
                                     CUfileIOEvents_t *events, struct timespec *timeout);
void cuFileBatchIODestroy(CUfileBatchHandle_t batch);
#pragma GCC visibility pop
