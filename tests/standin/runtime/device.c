/* Start-up, devices and the last error. */
#include "runtime.h"

__thread int standin_last_error;

int standin_start_driver(void) {
  enum { NOT_YET = -1 };
  static atomic_int status = NOT_YET;
  if (status == NOT_YET) status = cuInit(0);
  return status;
}

static int use_device(int device) {
  CUcontext context;
  TRY(cuDevicePrimaryCtxRetain(&context, device));
  return cuCtxSetCurrent(context);
}

int standin_need_context(void) { return standin_current_context() ? cudaSuccess : use_device(0); }

BODY(cudaPeekAtLastError) { return standin_last_error; }

BODY(cudaGetLastError) {
  int error = standin_last_error;
  standin_last_error = cudaSuccess;
  return error;
}

BODY(cudaGetDeviceCount) {
  if (!p->count) return cudaErrorInvalidValue;
  *p->count = standin_device_count();
  return cudaSuccess;
}

BODY(cudaSetDevice) { return use_device(p->device); }

BODY(cudaGetDevice) {
  if (!p->device) return cudaErrorInvalidValue;
  *p->device = 0;
  return standin_current_context() ? cuCtxGetDevice(p->device) : CUDA_SUCCESS;
}

BODY(cudaDeviceReset) {
  CUdevice device;
  TRY(standin_need_context());
  TRY(cuCtxGetDevice(&device));
  return cuDevicePrimaryCtxReset(device);
}

BODY(cudaDeviceSynchronize) {
  CUcontext context;
  TRY(standin_need_context());
  TRY(cuCtxGetCurrent(&context));
  return cuCtxSynchronize_v2(context);
}
