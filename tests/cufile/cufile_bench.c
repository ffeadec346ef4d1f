/* cufile_bench FILE: what the shim adds to a cuFile call that no rule names.
 *
 * Run with the shim preloaded. Calls alternate between the shim's cuFileRead and libcufile's own,
 * in one process, and each figure is the median of its rounds. FILE is made and deleted. */
#include <cufile.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST(call) ((call) ? (fprintf(stderr, "failed: %s\n", #call), exit(1)) : (void)0)

enum { LARGEST = 64 << 20, MOST_ROUNDS = 2001 };
typedef __typeof__(cuFileRead) *Read;

static Read ways[2];
static CUfileHandle_t file;
static CUdeviceptr memory;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* With no size, the handle is null too, and libcufile refuses the call at once. */
static void compare(const char *title, size_t size, int rounds, int calls) {
  static double times[2][MOST_ROUNDS];
  for (int round = 0; round < rounds; round++) {
    for (int turn = 0; turn < 2; turn++) {
      int way = (round + turn) % 2;
      double start = now();
      for (int i = 0; i < calls; i++) {
        ssize_t moved = ways[way](size ? file : NULL, (void *)memory, size, 0, 0);
        MUST(size && moved != (ssize_t)size);
      }
      times[way][round] = (now() - start) / calls;
    }
  }
  for (int way = 0; way < 2; way++) qsort(times[way], rounds, sizeof(double), ascending);
  double bare = times[0][rounds / 2], shim = times[1][rounds / 2];
  printf("| %s | %.1f | %.1f | %+.1f | %+.2f%% |\n", title, bare, shim, shim - bare,
         100 * (shim / bare - 1));
}

int main(int argc, char **argv) {
  MUST(argc != 2);
  /* The shim's dlsym would give the shim's function. glibc's own is reached through libdl. */
  __typeof__(dlsym) *real_dlsym = dlsym(dlopen("libdl.so.2", RTLD_LAZY), "dlsym");
  ways[0] = real_dlsym(dlopen("libcufile.so.0", RTLD_LAZY), "cuFileRead");
  ways[1] = cuFileRead;
  MUST(!ways[0] || ways[0] == ways[1]);

  CUcontext context;
  MUST(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  MUST(cuMemAlloc(&memory, LARGEST) || cuFileDriverOpen().err);
  CUfileDescr_t description = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD};
  description.handle.fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600);
  MUST(description.handle.fd < 0 || cuFileHandleRegister(&file, &description).err);
  MUST(unlink(argv[1]) || cuFileBufRegister((void *)memory, LARGEST, 0).err);
  MUST(cuFileWrite(file, (void *)memory, LARGEST, 0, 0) != LARGEST);

  puts("| cuFileRead | bare, ns | shim, ns | more, ns | more |\n|---|---|---|---|---|");
  compare("refused at once", 0, 101, 200);
  compare("4 KiB", 4096, MOST_ROUNDS, 10);
  compare("64 MiB", LARGEST, 61, 1);
}
