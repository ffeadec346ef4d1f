/* The simulated machine, as the driver and NVML both see it. */
#pragma once
#include <stdlib.h>

enum { MAX_DEVICES = 8 };

static inline int installed_devices(void) {
  const char *text = getenv("STANDIN_DEVICES");
  int count = text ? atoi(text) : 1;
  return count < MAX_DEVICES ? count : MAX_DEVICES;
}

/* Takes the device's index in the machine. */
#define UUID_FORMAT "GPU-%02x000000-0000-0000-0000-000000000000"
