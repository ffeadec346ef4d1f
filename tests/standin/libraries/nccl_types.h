/* What the stand-in NCCL and its callers share. The real one agrees. */
#pragma once
#include <stddef.h>

enum { IN_PROGRESS = 7 };

struct id {
  char bytes[128];
};

/* The start of ncclConfig_t, as it was in NCCL 2.14. */
struct config {
  size_t size;
  unsigned magic, version;
  int blocking;
};
