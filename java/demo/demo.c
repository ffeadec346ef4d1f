// The demo's few CUDA calls. It looks the driver up at run time, so it builds without a toolkit
// and serves a GPU and the stand-in alike.
#include <dlfcn.h>
#include <jni.h>
#include <stddef.h>

static void *driver;

#define DRIVER(function, ...) ((int (*)(__VA_ARGS__))dlsym(driver, #function))

JNIEXPORT jstring JNICALL Java_Demo_openDevice(JNIEnv *env, jclass type) {
  (void)type;
  int device;
  void *context;
  char name[256];
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver || DRIVER(cuInit, unsigned)(0) || DRIVER(cuDeviceGet, int *, int)(&device, 0) ||
      DRIVER(cuDeviceGetName, char *, int, int)(name, sizeof name, device) ||
      DRIVER(cuDevicePrimaryCtxRetain, void **, int)(&context, device) ||
      DRIVER(cuCtxSetCurrent, void *)(context)) {
    return NULL;
  }
  return (*env)->NewStringUTF(env, name);
}

JNIEXPORT jint JNICALL Java_Demo_allocate(JNIEnv *env, jclass type, jlong bytes) {
  (void)env;
  (void)type;
  unsigned long long address;
  int status = DRIVER(cuMemAlloc_v2, unsigned long long *, size_t)(&address, (size_t)bytes);
  return status ? status : DRIVER(cuMemFree_v2, unsigned long long)(address);
}
