/* cufile_copy careful|careless FROM TO: copies a file through GPU memory with cuFile.
 *
 * The careful version goes on after a short transfer, and compares the two files' SHA-256 digests.
 * The careless one checks only for a negative result, and prints the digest of what it wrote. */
#include <cuda.h>
#include <cufile.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool careful;

static void require(bool holds, const char *what, long code) {
  if (holds) return;
  if (code == -1) fprintf(stderr, "%s failed: %s\n", what, strerror(errno));
  else fprintf(stderr, "%s failed: error %ld\n", what, labs(code));
  exit(1);
}

static void check(int status, const char *what) { require(status == 0, what, status); }

static CUfileHandle_t register_file(int descriptor) {
  CUfileHandle_t file;
  CUfileDescr_t description = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = descriptor};
  check(cuFileHandleRegister(&file, &description).err, "cuFileHandleRegister");
  return file;
}

static void transfer(bool writes, CUfileHandle_t file, void *buffer, off_t size) {
  const char *what = writes ? "cuFileWrite" : "cuFileRead";
  off_t done = 0;
  do {
    ssize_t moved = writes ? cuFileWrite(file, buffer, size - done, done, done)
                           : cuFileRead(file, buffer, size - done, done, done);
    require(careful ? moved > 0 : moved >= 0, what, moved);
    done += moved;
  } while (careful && done < size);
}

static void digest(int descriptor, char hex[65]) {
  char command[64];
  snprintf(command, sizeof command, "sha256sum < /dev/fd/%d", descriptor);
  FILE *output = popen(command, "r");
  require(output && fscanf(output, "%64s", hex) == 1 && pclose(output) == 0, "sha256sum", -1);
}

int main(int argc, char **argv) {
  if (argc != 4 || (strcmp(argv[1], "careful") && strcmp(argv[1], "careless"))) {
    fprintf(stderr, "usage: %s careful|careless FROM TO\n", argv[0]);
    return 2;
  }
  careful = !strcmp(argv[1], "careful");
  struct stat source, target;
  int from = open(argv[2], O_RDONLY);
  require(from >= 0 && fstat(from, &source) == 0, argv[2], -1);
  int to = open(argv[3], O_WRONLY | O_CREAT, 0644);
  require(to >= 0 && fstat(to, &target) == 0, argv[3], -1);
  if (source.st_dev == target.st_dev && source.st_ino == target.st_ino) {
    fprintf(stderr, "FROM and TO are the same file\n");
    return 2;
  }
  require(ftruncate(to, 0) == 0, argv[3], -1);

  CUcontext context;
  CUdeviceptr memory;
  check(cuInit(0), "cuInit");
  check(cuDevicePrimaryCtxRetain(&context, 0), "cuDevicePrimaryCtxRetain");
  check(cuCtxSetCurrent(context), "cuCtxSetCurrent");
  check(cuMemAlloc(&memory, source.st_size), "cuMemAlloc");
  void *buffer = (void *)memory;

  check(cuFileDriverOpen().err, "cuFileDriverOpen");
  CUfileHandle_t input = register_file(from), output = register_file(to);
  check(cuFileBufRegister(buffer, source.st_size, 0).err, "cuFileBufRegister");
  transfer(false, input, buffer, source.st_size);
  transfer(true, output, buffer, source.st_size);
  check(cuFileBufDeregister(buffer).err, "cuFileBufDeregister");
  cuFileHandleDeregister(input);
  cuFileHandleDeregister(output);

  char original[65], copy[65];
  digest(to, copy);
  puts(copy);
  if (!careful) return 0;
  digest(from, original);
  bool same = !strcmp(original, copy);
  puts(same ? "the digests match" : "the digests differ");
  return !same;
}
