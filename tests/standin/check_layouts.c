/* Compiles against NVIDIA's headers only if the stand-in's callback ids, parameter layouts and
 * error numbers are the real ones. */
#include <assert.h>
#include <cupti.h>
#include <stddef.h>

#include "include/standin/each.h"

#define SAME_FIELD(type, name)                                                                     \
  static_assert(offsetof(ours, name) == offsetof(theirs, name) &&                                  \
                    sizeof(type) == sizeof(((theirs *)0)->name),                                   \
                #name);

#define SAME(name, id, ...)                                                                        \
  static_assert(CBID(name) == id, #name);                                                          \
  __VA_OPT__(void check_##name(void) {                                                             \
    typedef name##_params theirs;                                                                  \
    typedef struct {                                                                               \
      STANDIN_FIELDS(__VA_ARGS__)                                                                  \
    } ours;                                                                                        \
    static_assert(sizeof(ours) == sizeof(theirs), #name);                                          \
    STANDIN_EACH(SAME_FIELD, STANDIN_NOTHING, __VA_ARGS__)                                         \
  })

#define CALL(name, version, id, ...) SAME(name##version, id, __VA_ARGS__)
#define TWIN(name, version, id, suffix, twin_version, twin_id, ...)                                \
  SAME(name##version, id, __VA_ARGS__)                                                             \
  SAME(name##suffix##twin_version, twin_id)                                                        \
  static_assert(sizeof(name##version##_params) == sizeof(name##suffix##twin_version##_params), "");

#define CBID(name) CUPTI_DRIVER_TRACE_CBID_##name
#include "include/standin/driver_calls.h"
#undef CBID
#define CBID(name) CUPTI_RUNTIME_TRACE_CBID_##name
#include "include/standin/runtime_calls.h"

#define ERROR(number, driver, runtime, text)                                                       \
  static_assert(CUDA_ERROR_##driver == number && cudaError##runtime == number, #driver);
#include "include/standin/errors.h"
