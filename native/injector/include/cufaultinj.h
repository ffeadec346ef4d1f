/* cufaultinj: set CUDA faults and read their counts from C, C++ or ctypes.
 *
 * Every function may be called from any thread, before or after CUDA has started. Those that
 * return text return UTF-8 JSON, which the caller releases with cufaultinj_free:
 *
 *   {"ok": VALUE}
 *   {"error": {"kind": "invalid" or "state", "message": TEXT}}
 *
 * "invalid" is bad input; "state" is good input that cannot work in this process.
 * A COUNT is {"name", "id", "matched", "injected", "active", "mustFire"}.
 */
#ifndef CUFAULTINJ_H
#define CUFAULTINJ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Puts a rule, given as JSON, in force, in the place of any with its name. Gives its COUNT. */
char *cufaultinj_set_rule(const char *json);

/* Removes a rule. Its counts stay readable. */
char *cufaultinj_remove_rule(const char *name);

/* Removes every rule. */
char *cufaultinj_clear_rules(void);

/* Gives the rules in force, in order. */
char *cufaultinj_rules(void);

/* Replaces the rules that came from a file, and no others. */
char *cufaultinj_load_config(const char *path);

/* Gives one rule's COUNT. */
char *cufaultinj_count(const char *name);

/* Gives {"injected": TOTAL, "rules": [COUNT]}. */
char *cufaultinj_counts(void);

/* Gives the latest 1,000 events. */
char *cufaultinj_events(void);

char *cufaultinj_set_seed(uint64_t seed);

/* Puts a text, such as a test's name, into events. NULL takes it away. */
char *cufaultinj_set_label(const char *label);

/* Takes a size such as "4096" or "2GiB", or NULL for no limit. Gives the limit before. */
char *cufaultinj_set_memory_limit(const char *size);

/* Drops every rule, count, event and limit. */
char *cufaultinj_reset(void);

/* Opens the scope of a test. Events carry the label. It is refused while another
 * thread's test is open. */
char *cufaultinj_open_scope(const char *label);

/* Closes this thread's innermost scope. That removes the rules that any thread set in it, and puts
 * the memory limit back. The reply is an error if one of those rules never fired. */
char *cufaultinj_close_scope(void);

/* Gives the versions, the library and CUPTI in use, and whether it is armed or why not. */
char *cufaultinj_status(void);

/* Any of the above as one request, such as {"op": "removeRule", "name": "oom"}. */
char *cufaultinj_call(const char *request);

/* Releases a reply. NULL is allowed. */
void cufaultinj_free(char *reply);

/* For a memory pool of your own: call it before each allocation, and fail the allocation if it
 * returns 1. Each call is a match of @poolAlloc. The name of the pool goes into events, and may be
 * NULL. It needs no GPU. */
int cufaultinj_should_fail(const char *pool, size_t bytes);

/* One run of a sweep's body. */
typedef struct cufaultinj_run cufaultinj_run;

enum cufaultinj_outcome {
  CUFAULTINJ_PASSED,
  CUFAULTINJ_FAILED,
  CUFAULTINJ_INCONCLUSIVE,
  CUFAULTINJ_REFUSED /* bad options, a rule in force, or nothing can be armed */
};

/* Calls the body on this thread, first without faults and then once for each place from which it
 * calls CUDA, with that call failed. The options are a JSON object, or NULL to sweep allocations.
 * Unlike the functions above it gives its report as plain text, for cufaultinj_free. If report is
 * NULL, that goes to standard error unless the sweep has passed. A C++ exception that leaves the
 * body ends the sweep, and passes on to the caller; longjmp must not. */
enum cufaultinj_outcome cufaultinj_sweep(const char *options,
                                         void (*body)(cufaultinj_run *run, void *data), void *data,
                                         char **report);

/* For the body, from one thread at a time. A run that calls none of them has recovered. */
/* Adds a line to the run's result, which must be that of a run without faults. */
void cufaultinj_run_value(cufaultinj_run *run, const char *text);
/* The code under test has given an error, as it may after a fault. */
void cufaultinj_run_error(cufaultinj_run *run, const char *text);
/* One of the body's own checks has failed. */
void cufaultinj_run_wrong(cufaultinj_run *run, const char *text);
/* Gives a number, at the end of each run, that must be no higher than after the run before. */
void cufaultinj_run_gauge(cufaultinj_run *run, const char *name, int64_t level);

#ifdef __cplusplus
}
#endif

#endif
