/* Declares the functions of STANDIN_TABLE, which return STANDIN_STATUS. Included once per table. */
#include "each.h"

#define CALL(name, version, id, ...) STANDIN_STATUS name(STANDIN_PARAMETERS(__VA_ARGS__));
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define TWIN(name, version, id, suffix, twin_version, twin_id, ...)                                \
  STANDIN_STATUS name(STANDIN_PARAMETERS(__VA_ARGS__)) __asm__(#name #suffix);
#else
#define TWIN(name, version, id, suffix, twin_version, twin_id, ...)                                \
  CALL(name, version, id, __VA_ARGS__) CALL(name##suffix, twin_version, twin_id, __VA_ARGS__)
#endif

#ifdef __cplusplus
extern "C" {
#endif
#include STANDIN_TABLE
#ifdef __cplusplus
}
#endif

#undef CALL
#undef TWIN
#undef STANDIN_TABLE
#undef STANDIN_STATUS
