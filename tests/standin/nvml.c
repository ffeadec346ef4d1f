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
