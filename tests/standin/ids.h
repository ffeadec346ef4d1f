/* Each function's callback id, as ID_<name>. */
#pragma once

enum {
#define CALL(name, version, id, ...) ID_##name = id,
#define TWIN(name, version, id, suffix, twin_version, twin_id, ...)                                \
  ID_##name = id, ID_##name##suffix = twin_id,
#include <standin/driver_calls.h>
#include <standin/runtime_calls.h>
#undef CALL
#undef TWIN
  ID_cudaGetErrorString = 12,
  ID_cudaGetErrorName = 209,
};
