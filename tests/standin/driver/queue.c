/* Runs work in stream order. Work with nothing ahead of it runs at once on the caller's thread,
 * which keeps the stand-in fast. A host function, and whatever queues up behind it, runs on a
 * thread that lives while its lane has work. */
#include "driver.h"

enum { MAX_QUEUED = 1024, LANE_LOCKS = 64 };

struct entry {
  uint64_t ticket;
  struct lane lane;
  struct work work;
  struct entry *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct entry *head; /* unfinished work of all lanes, oldest first */
static atomic_size_t queued;
static uint64_t last_ticket;

/* Keep threads that share a stream from running its work at the same time. */
static struct {
  _Alignas(64) pthread_mutex_t mutex;
} lane_locks[LANE_LOCKS];

static bool waits_for(struct lane later, struct lane earlier) {
  if (later.context != earlier.context) return false;
  if (later.kind == EVERY_LANE || later.id == earlier.id) return true;
  if (later.kind == NON_BLOCKING || earlier.kind == NON_BLOCKING) return false;
  return later.kind == LEGACY || earlier.kind == LEGACY;
}

/* Whether work with this ticket would have to wait. Needs the lock. */
static bool blocked(struct lane lane, uint64_t ticket, uint64_t after) {
  for (struct entry *e = head; e && e->ticket < ticket; e = e->next)
    if (e->ticket == after || waits_for(lane, e->lane)) return true;
  return false;
}

static struct entry **first_in(uint64_t lane_id) {
  struct entry **link = &head;
  while (*link && (*link)->lane.id != lane_id) link = &(*link)->next;
  return link;
}

static void run(const struct work *work) {
  if (work->run && !work->context->raised) work->run(work);
  free(work->owned);
}

static void *serve(void *lane_id) {
  pthread_mutex_lock(&lock);
  for (struct entry *e; (e = *first_in((uintptr_t)lane_id));) {
    while (blocked(e->lane, e->ticket, 0)) pthread_cond_wait(&progress, &lock);
    pthread_mutex_unlock(&lock);
    run(&e->work);
    pthread_mutex_lock(&lock);
    *first_in(e->lane.id) = e->next;
    free(e);
    queued--;
    pthread_cond_broadcast(&progress);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

/* Needs the lock. */
static uint64_t append(struct lane lane, struct work work) {
  while (queued >= MAX_QUEUED) pthread_cond_wait(&progress, &lock);
  bool served = *first_in(lane.id);
  struct entry *entry = malloc(sizeof *entry), **end = &head;
  *entry = (struct entry){++last_ticket, lane, work, NULL};
  while (*end) end = &(*end)->next;
  *end = entry;
  queued++;
  if (!served) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, (void *)(uintptr_t)lane.id)) abort();
    pthread_detach(thread);
  }
  return entry->ticket;
}

uint64_t queue_push(struct lane lane, struct work work) {
  work.context = lane.context;
  if (queued || work.on_host) {
    pthread_mutex_lock(&lock);
    bool later = work.on_host || blocked(lane, UINT64_MAX, 0);
    uint64_t ticket = later ? append(lane, work) : 0;
    pthread_mutex_unlock(&lock);
    if (later) return ticket;
  }
  pthread_mutex_t *mutex = &lane_locks[lane.id % LANE_LOCKS].mutex;
  pthread_mutex_lock(mutex);
  run(&work);
  pthread_mutex_unlock(mutex);
  return 0;
}

/* Whether the lane's work so far, and the ticket `after`, are done. */
static bool done(struct lane lane, uint64_t after, bool wait) {
  if (!queued) return true;
  pthread_mutex_lock(&lock);
  uint64_t now = last_ticket + 1;
  while (wait && blocked(lane, now, after)) pthread_cond_wait(&progress, &lock);
  bool result = !blocked(lane, now, after);
  pthread_mutex_unlock(&lock);
  return result;
}

bool queue_idle(struct lane lane) { return done(lane, 0, false); }
void queue_drain(struct lane lane) { done(lane, 0, true); }
void ticket_wait(uint64_t ticket) { done((struct lane){0}, ticket, true); }
