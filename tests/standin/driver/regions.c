/* Which addresses the driver has handed out. */
#include <search.h>

#include "driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

/* Regions that overlap are equal, so any address finds the one around it. */
static int compare(const void *left, const void *right) {
  const struct region *a = left, *b = right;
  return a->base + a->bytes <= b->base ? -1 : b->base + b->bytes <= a->base;
}

static struct region *find(CUdeviceptr address) {
  struct region **node = tfind(&(struct region){.base = address, .bytes = 1}, &tree, compare);
  return node ? *node : NULL;
}

void region_add(struct region region) {
  struct region *copy = malloc(sizeof *copy);
  *copy = region;
  pthread_mutex_lock(&lock);
  tsearch(copy, &tree, compare);
  pthread_mutex_unlock(&lock);
}

struct region region_at(CUdeviceptr address) {
  pthread_mutex_lock(&lock);
  struct region *found = find(address), region = found ? *found : (struct region){0};
  pthread_mutex_unlock(&lock);
  return region;
}

bool region_take(CUdeviceptr base, struct region *region) {
  pthread_mutex_lock(&lock);
  struct region *found = find(base);
  bool taken = found && found->base == base;
  if (taken) {
    *region = *found;
    tdelete(found, &tree, compare);
    free(found);
  }
  pthread_mutex_unlock(&lock);
  return taken;
}

static struct region wanted; /* twalk passes no argument; guarded by the lock */

static void visit(const void *node, VISIT order, int depth) {
  (void)order, (void)depth;
  const struct region *region = *(struct region *const *)node;
  if (region->context == wanted.context && region->kind != MAPPED) wanted = *region;
}

bool region_of(CUcontext context, struct region *region) {
  pthread_mutex_lock(&lock);
  wanted = (struct region){.context = context};
  twalk(tree, visit);
  *region = wanted;
  pthread_mutex_unlock(&lock);
  return region->kind != PAGEABLE;
}
