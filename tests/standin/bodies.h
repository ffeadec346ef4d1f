/* Declares the parameter struct and the BODY of each function in TABLE. */
#include "trace.h"

#define CALL(name, version, id, ...)                                                               \
  struct name##_params {                                                                           \
    STANDIN_FIELDS(__VA_ARGS__)                                                                    \
  };                                                                                               \
  BODY(name);
#define TWIN(name, version, id, suffix, twin_version, twin_id, ...)                                \
  CALL(name, version, id, __VA_ARGS__)
#include TABLE
#undef CALL
#undef TWIN
