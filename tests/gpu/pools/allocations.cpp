// The tightest loop around PyTorch's pool, for speed.py.
#include <c10/cuda/CUDACachingAllocator.h>

#include <chrono>

// Gives the nanoseconds that one allocation and its release take.
extern "C" double time_allocations(int count) {
  c10::Allocator *pool = c10::cuda::CUDACachingAllocator::get();
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; i++) {
    pool->allocate(512);
  }
  std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / count;
}
