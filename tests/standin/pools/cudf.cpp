// The copy of RMM in the RAPIDS Accelerator's jar: RmmSpark's adaptor, over the adaptor that spills,
// over an arena; and a pinned pool. It has the native methods of the tests' SparkResourceAdaptor.
#include "cache.h"
#include "rmm_error.h"

#define METHOD(type, name, ...) \
  EXPORTED __attribute__((noipa)) type Java_com_nvidia_spark_rapids_jni_SparkResourceAdaptor_##name( \
      [[maybe_unused]] void ***env, void *, ##__VA_ARGS__)
#define SPARK "_ZN12_GLOBAL__N_122spark_resource_adaptor"
#define SPILLER "_ZN12_GLOBAL__N_134java_event_handler_memory_resource"
#define ARENA "_ZN3rmm2mr21arena_memory_resource"
#define PINNED "_ZN3rmm2mr6detail30stream_ordered_memory_resourceI27pinned_host_memory_resourceE"

enum State { UNKNOWN = -1, RUNNING, ALLOCATING };
enum Memory { CPU = 1, GPU };
struct JavaException {};

static Cache arena, pinned(true);
static thread_local void ***thread_env;
static thread_local int state = UNKNOWN, forced_memory;
static thread_local std::string forced;

// Throws an IllegalStateException. The two numbers are the positions of FindClass and ThrowNew.
static void throw_java(void ***env, const char *message) {
  void *kind = ((void *(*)(void *, const char *))(*env)[6])(env, "java/lang/IllegalStateException");
  ((int (*)(void *, void *, const char *))(*env)[14])(env, kind, message);
}

static bool throws_forced(void ***env, Memory memory) {
  if (state != RUNNING || forced_memory != memory) return false;
  forced_memory = 0;
  throw_java(env, ((memory == CPU ? "Cpu" : "Gpu") + forced).c_str());
  return true;
}

void *spark_allocate(void *, size_t) LINKED_AS(SPARK "11do_allocateEm");
void spark_deallocate(void *, void *) LINKED_AS(SPARK "13do_deallocateEPvm");
void *spiller_allocate(void *, size_t) LINKED_AS(SPILLER "11do_allocateEm");
void spiller_deallocate(void *, void *) LINKED_AS(SPILLER "13do_deallocateEPvm");
void *arena_allocate(void *, size_t) LINKED_AS(ARENA "11do_allocateEm");
void arena_deallocate(void *, void *) LINKED_AS(ARENA "13do_deallocateEPvm");
void *async_allocate(void *, size_t) LINKED_AS("_ZN3rmm2mr26cuda_async_memory_resource11do_allocateEm");
void *pinned_allocate(void *, size_t) LINKED_AS(PINNED "11do_allocateEm");
void pinned_deallocate(void *, void *) LINKED_AS(PINNED "13do_deallocateEPvm");

void *arena_allocate(void *, size_t bytes) {
  void *block = arena.take(bytes);
  return block ? block : throw rmm::out_of_memory("the arena is full");
}

// It tries again once, as the real one does after it has spilled.
void *spiller_allocate(void *self, size_t bytes) {
  try {
    return arena_allocate(self, bytes);
  } catch (const rmm::out_of_memory &) {
    return arena_allocate(self, bytes);
  }
}

void *spark_allocate(void *self, size_t bytes) {
  if (throws_forced(thread_env, GPU)) throw JavaException();
  return spiller_allocate(self, bytes);
}

void arena_deallocate(void *, void *block) { arena.give_back(block); }
void spiller_deallocate(void *self, void *block) { arena_deallocate(self, block); }
void spark_deallocate(void *self, void *block) { spiller_deallocate(self, block); }
void *async_allocate(void *, size_t) { throw std::logic_error("tests do not use this pool"); }
void *pinned_allocate(void *, size_t bytes) { return pinned.take(bytes); }
void pinned_deallocate(void *, void *block) { pinned.give_back(block); }

EXPORTED __attribute__((noipa)) void Java_ai_rapids_cudf_Rmm_allocInternal() {}
EXPORTED __attribute__((noipa)) void Java_ai_rapids_cudf_Rmm_allocFromPinnedPool() {}

METHOD(int, getStateOf, long, long) { return state; }
METHOD(void, forceRetryOOM, long, long, int, int memory, int) { forced = "RetryOOM", forced_memory = memory; }
METHOD(void, forceSplitAndRetryOOM, long, long, int, int memory, int) { forced = "SplitAndRetryOOM", forced_memory = memory; }

METHOD(bool, preCpuAlloc, long, long, bool) {
  if (!throws_forced(env, CPU) && state == RUNNING) state = ALLOCATING;
  return false;
}

METHOD(void, postCpuAllocSuccess, long, long) { state = std::min(state, (int)RUNNING); }
METHOD(void, postCpuAllocFailed, long) { state = state == UNKNOWN ? UNKNOWN : RUNNING; }
METHOD(void, cpuDeallocate, long, long address) { pinned_deallocate(nullptr, (void *)address); }

METHOD(void, setManaged, bool is_managed) { state = is_managed ? RUNNING : UNKNOWN; }
METHOD(long, allocatePinned, long bytes) { return (long)catching([=] { return pinned_allocate(nullptr, bytes); }); }
METHOD(void, free, long address) { spark_deallocate(nullptr, (void *)address); }

METHOD(long, allocate, long bytes) {
  thread_env = env;
  try {
    return (long)spark_allocate(&arena, bytes);
  } catch (const rmm::out_of_memory &error) {
    throw_java(env, error.what());
  } catch (const JavaException &) {
  }
  return 0;
}
