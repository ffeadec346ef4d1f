// Prints the GPUs that this process may use, as a worker does when it picks one.
#include <cuda.h>
#include <stdio.h>

int main(void) {
  int count = 0;
  CUresult result = cuInit(0);
  if (result != CUDA_SUCCESS || (result = cuDeviceGetCount(&count)) != CUDA_SUCCESS) {
    printf("no GPU: CUDA error %d\n", (int)result);
    return 1;
  }
  printf("GPUs: %d\n", count);
  for (int position = 0; position < count; position++) {
    CUdevice device;
    CUuuid uuid;
    if (cuDeviceGet(&device, position) || cuDeviceGetUuid(&uuid, device)) return 2;
    printf("GPU %d is ", position);
    for (size_t i = 0; i < sizeof uuid.bytes; i++) printf("%02x", (unsigned char)uuid.bytes[i]);
    printf("\n");
  }
  return 0;
}
