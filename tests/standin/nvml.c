/* libnvidia-ml: lists the machine's devices, whatever CUDA_VISIBLE_DEVICES says. */
#include <stdio.h>

#include "machine.h"
#include "trace.h"

enum { SUCCESS, UNINITIALIZED, INVALID_ARGUMENT };

static atomic_int users;
static char devices[MAX_DEVICES];

EXPORT int nvmlInit_v2(void) {
  users++;
  return SUCCESS;
}

EXPORT int nvmlShutdown(void) {
  if (!users) return UNINITIALIZED;
  users--;
  return SUCCESS;
}

EXPORT int nvmlDeviceGetCount_v2(unsigned *count) {
  if (!users) return UNINITIALIZED;
  *count = installed_devices();
  return SUCCESS;
}

EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, char **device) {
  if (!users) return UNINITIALIZED;
  if (index >= (unsigned)installed_devices()) return INVALID_ARGUMENT;
  *device = &devices[index];
  return SUCCESS;
}

EXPORT int nvmlDeviceGetUUID(char *device, char *uuid, unsigned length) {
  if (!users) return UNINITIALIZED;
  snprintf(uuid, length, UUID_FORMAT, (unsigned)(device - devices));
  return SUCCESS;
}

/* Other processes hold 1 GiB of each device, and the driver half as much. */
#define GIB (1ull << 30)

/* Writes the total, the free and the used bytes. */
EXPORT int nvmlDeviceGetMemoryInfo(char *device, unsigned long long memory[3]) {
  if (!users || !device) return UNINITIALIZED;
  memory[0] = 80 * GIB, memory[2] = GIB + GIB / 2, memory[1] = memory[0] - memory[2];
  return SUCCESS;
}

/* Behind the version: the total, the reserved, the free and the used bytes. */
EXPORT int nvmlDeviceGetMemoryInfo_v2(char *device, unsigned long long memory[5]) {
  if (!users || !device) return UNINITIALIZED;
  memory[1] = 80 * GIB, memory[2] = GIB / 2, memory[4] = GIB;
  memory[3] = memory[1] - memory[2] - memory[4];
  return SUCCESS;
}

/* Each device has had 5 errors of each kind, all in its memory. */
enum { ERRORS = 5, DEVICE_MEMORY = 2 };

EXPORT int nvmlDeviceGetMemoryErrorCounter(char *device, int type, int counter, int location,
                                           unsigned long long *count) {
  if (!users || !device) return UNINITIALIZED;
  if (type > 1 || counter > 1) return INVALID_ARGUMENT;
  *count = location == DEVICE_MEMORY ? ERRORS : 0;
  return SUCCESS;
}

EXPORT int nvmlDeviceGetTotalEccErrors(char *device, int type, int counter,
                                       unsigned long long *count) {
  return nvmlDeviceGetMemoryErrorCounter(device, type, counter, DEVICE_MEMORY, count);
}

/* A field is five words: its id first, and its value last. */
EXPORT int nvmlDeviceGetFieldValues(char *device, int count, unsigned long long (*fields)[5]) {
  if (!users || !device) return UNINITIALIZED;
  for (int i = 0; i < count; i++) fields[i][3] = SUCCESS, fields[i][4] = ERRORS;
  return SUCCESS;
}
