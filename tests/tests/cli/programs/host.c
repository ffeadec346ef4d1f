/* Does, beside its CUDA calls, what a guest could spoil. The argument says what. */
#include <cublas.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLAS(name) ((__typeof__(name) *)dlsym(blas, #name))

static __typeof__(cublasCreate_v2) *create;
static __typeof__(cublasSgemm_v2) *multiply;
static long (*call_through)(long (*)(char *), char *);

static void load_libraries(void) {
  void *blas = dlopen("libcublas.so.0", RTLD_NOW);
  create = BLAS(cublasCreate_v2), multiply = BLAS(cublasSgemm_v2);
  call_through = dlsym(dlopen("libcaller.so", RTLD_NOW), "call_through");
}

static long allocate(char *unused) {
  void *memory;
  return cudaMalloc(&memory, 8) ?: cudaFree(memory);
}

/* A thread's first calls: of cuBLAS, and of CUDA from a library that no stack has had yet. */
void *work(void *unused) {
  cublasHandle_t handle;
  float one = 1, *cell;
  int status = create(&handle);
  if (!status && !cudaMalloc((void **)&cell, sizeof *cell)) {
    status = multiply(handle, 0, 0, 1, 1, 1, &one, cell, 1, cell, 1, &one, cell, 1);
    cudaDeviceSynchronize();
    cudaFree(cell);
  }
  printf("cuBLAS %d, allocation %ld\n", status, call_through(allocate, NULL));
  return NULL;
}

/* A stack of 0 bytes is the default one. */
void on_thread(void *(*function)(void *), size_t stack) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack);
  if (pthread_create(&thread, &attributes, function, NULL) || pthread_join(thread, NULL)) abort();
}

static int work_in_callback(struct dl_phdr_info *module, size_t size, void *unused) {
  on_thread(work, 0);
  return 1;
}

static void *load_and_work(void *unused) {
  load_libraries();
  return work(NULL);
}

static atomic_int unloads;

static void *load_and_unload(void *unused) {
  for (; unloads < 300; unloads++) dlclose(dlopen("./libother.so", RTLD_NOW));
  return NULL;
}

int main(int argc, char **argv) {
  const char *mode = argv[1];
  if (!strcmp(mode, "small_stack")) {
    on_thread(load_and_work, 24 << 10);
    return 0;
  }
  load_libraries();
  if (!strcmp(mode, "in_callback")) {
    dl_iterate_phdr(work_in_callback, NULL);
  } else if (!strcmp(mode, "in_constructor")) {
    /* The driver would itself wait for the loader, to open the file that this names. */
    unsetenv("CUDA_INJECTION64_PATH");
    return !dlopen("./libother.so", RTLD_NOW);
  } else if (!strcmp(mode, "beside_unloading")) {
    pthread_t thread;
    long calls = 0, failed = 0;
    pthread_create(&thread, NULL, load_and_unload, NULL);
    do calls++, failed += call_through(allocate, NULL) != 0;
    while (unloads < 300);
    puts(calls == failed ? "all failed" : "some were missed");
  } else if (!strcmp(mode, "sets_ids")) {
    long status = allocate(NULL);
    return setgid(getgid()) || setuid(getuid()) || status || puts("done") < 0;
  } else {
    work(NULL);
  }
  return 0;
}
