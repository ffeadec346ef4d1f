/* A CUDA program without libcufile, which looks for it in the ways that programs do. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <sys/types.h>

extern ssize_t cuFileRead(void *, void *, size_t, off_t, off_t) __attribute__((weak));

int main(int argc, char **argv) {
  if (argc > 1 && !dlopen(argv[1], RTLD_LAZY)) return 2;
  if (cuInit(0)) return 2;
  int found = dlsym(RTLD_DEFAULT, "cuFileRead") != NULL;
  printf("found %d, with a reason %d\n", found, dlerror() != NULL);
  /* RTLD_NEXT starts after whoever asks. The shim is what comes after this program. */
  printf("next %d\n", dlsym(RTLD_NEXT, "cufaultinj_shim_route") != NULL);
  if (cuFileRead) printf("read %zd\n", cuFileRead(NULL, NULL, 0, 0, 0));
}
