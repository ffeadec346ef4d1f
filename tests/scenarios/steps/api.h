/* Steps that use the C API, or play another CUPTI tool. */
#pragma once
#include <cufaultinj.h>

#include "step.h"

static void *injector;

/* The function of cufaultinj.h, from the copy of the library that was loaded last. */
#define API(name) ((__typeof__(&cufaultinj_##name))find_function(injector, "cufaultinj_" #name))

/* load PATH */
STEP(load) {
  injector = open_library(rest);
  return 0;
}

STEP(unload) { return dlclose(injector); }

static long answer_reply(char *reply) {
  ANSWER("%s", reply);
  long failed = strncmp(reply, "{\"ok\"", 5) != 0;
  API(free)(reply);
  return failed;
}

/* Each function is a step. With no text it is passed a null pointer. */
#define PLAIN(name)                                                                                \
  STEP(name) { return answer_reply(API(name)()); }
#define WITH_TEXT(name)                                                                            \
  STEP(name) { return answer_reply(API(name)(*rest ? rest : NULL)); }

PLAIN(clear_rules)
PLAIN(rules)
PLAIN(counts)
PLAIN(events)
PLAIN(reset)
PLAIN(status)
PLAIN(close_scope)
WITH_TEXT(open_scope)
WITH_TEXT(set_rule)
WITH_TEXT(remove_rule)
WITH_TEXT(load_config)
WITH_TEXT(count)
WITH_TEXT(set_label)
WITH_TEXT(set_memory_limit)
WITH_TEXT(call)

STEP(set_seed) { return answer_reply(API(set_seed)(strtoull(rest, NULL, 10))); }

/* should_fail BYTES */
STEP(should_fail) { return API(should_fail)("arena", strtoull(rest, NULL, 10)); }

static void *other_cupti, *other_subscriber;

static void ignore_callback(void *user, int domain, unsigned id, const void *data) {
  (void)user, (void)domain, (void)id, (void)data;
}

/* subscribe PATH_OF_CUPTI */
STEP(subscribe) {
  typedef int (*subscribe_fn)(void **, __typeof__(&ignore_callback), void *);
  other_cupti = open_library(rest);
  subscribe_fn subscribe = (subscribe_fn)find_function(other_cupti, "cuptiSubscribe");
  return subscribe(&other_subscriber, ignore_callback, NULL);
}

STEP(unsubscribe) {
  return ((int (*)(void *))find_function(other_cupti, "cuptiUnsubscribe"))(other_subscriber);
}
