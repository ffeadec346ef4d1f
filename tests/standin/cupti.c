/* libcupti: one subscriber, whose callbacks are enabled one by one. */
#include <pthread.h>

#include "trace.h"

enum { SUCCESS, INVALID_PARAMETER, MULTIPLE_SUBSCRIBERS = 39 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t ids_in(int domain) {
  return domain == DRIVER ? DRIVER_IDS : domain == RUNTIME ? RUNTIME_IDS : 0;
}

static bool subscribed(struct subscriber *handle) {
  return handle == &standin_subscriber && handle->callback;
}

EXPORT int cuptiGetVersion(uint32_t *version) {
  *version = 130001;
  return SUCCESS;
}

EXPORT int cuptiSubscribe(struct subscriber **handle, callback_fn callback, void *user) {
  if (!handle || !callback) return INVALID_PARAMETER;
  pthread_mutex_lock(&lock);
  bool taken = subscribed(&standin_subscriber);
  if (!taken) {
    standin_subscriber.user = user;
    standin_subscriber.callback = callback;
    *handle = &standin_subscriber;
  }
  pthread_mutex_unlock(&lock);
  return taken ? MULTIPLE_SUBSCRIBERS : SUCCESS;
}

EXPORT int cuptiEnableCallback(uint32_t on, struct subscriber *handle, int domain, uint32_t id) {
  if (!subscribed(handle) || id == 0 || id >= ids_in(domain)) return INVALID_PARAMETER;
  atomic_store_explicit(&handle->hooked[domain][id], on != 0, memory_order_release);
  atomic_store_explicit(&handle->enabled[domain][id], on != 0, memory_order_release);
  return SUCCESS;
}

EXPORT int cuptiEnableDomain(uint32_t on, struct subscriber *handle, int domain) {
  if (!subscribed(handle) || !ids_in(domain)) return INVALID_PARAMETER;
  for (uint32_t id = 1; id < ids_in(domain); id++) cuptiEnableCallback(on, handle, domain, id);
  return SUCCESS;
}

EXPORT int cuptiUnsubscribe(struct subscriber *handle) {
  pthread_mutex_lock(&lock);
  bool known = subscribed(handle);
  if (known) {
    for (int domain = DRIVER; domain <= RUNTIME; domain++)
      for (uint32_t id = 1; id < ids_in(domain); id++) handle->enabled[domain][id] = false;
    handle->callback = NULL;
  }
  pthread_mutex_unlock(&lock);
  return known ? SUCCESS : INVALID_PARAMETER;
}
