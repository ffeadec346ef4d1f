/* PyTorch, as far as stacks know it. In a backward pass the caller waits while a worker allocates. */
#include <cuda.h>
#include <pthread.h>

#define ENGINE(name) __asm__("_ZN5torch8autograd6Engine" name)

#ifndef EXECUTE
#define EXECUTE "7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"
#endif

void *thread_init(void *context) ENGINE("11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb");
int execute(void *context) ENGINE(EXECUTE);

CUdeviceptr grow(void) {
  CUdeviceptr address = 0;
  cuMemAlloc(&address, 16);
  return address;
}

void *thread_init(void *context) {
  cuCtxSetCurrent((CUcontext)context);
  return (void *)grow();
}

int execute(void *context) {
  pthread_t worker;
  void *address;
  pthread_create(&worker, NULL, thread_init, context);
  pthread_join(worker, &address);
  return address != NULL;
}

int backward(void *context) { return execute(context); }
