// What the stand-in pools share: a small cache of the driver's memory, and the entry points that
// tests call. Each pool gives its functions the linked names and the arguments of the real one.
#pragma once
#include <cuda.h>

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#define LINKED_AS(name) __asm__(name) __attribute__((noipa))
#define EXPORTED extern "C" __attribute__((visibility("default")))

class Cache {
 public:
  static constexpr size_t segment = 2 << 20;

  explicit Cache(bool is_host = false) : is_host_(is_host) {}

  // Gives a free block, or a part of the latest segment, or null.
  void *find(size_t bytes) {
    std::lock_guard<std::mutex> lock(mutex_);
    char *block = nullptr;
    if (auto found = idle_.find(bytes); found != idle_.end()) {
      block = found->second;
      idle_.erase(found);
    } else if (bytes <= left_) {
      block = segments_.back() + (left_ -= bytes);
    }
    if (block) live_[block] = bytes;
    return block;
  }

  // Gets a segment from the driver, and gives a part of it, or null.
  void *grow(size_t bytes) {
    size_t size = std::max(bytes, segment);
    void *memory = nullptr;
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return nullptr;
    if (is_host_ ? cuMemHostAlloc(&memory, size, 0) : cuMemAlloc_v2((CUdeviceptr *)&memory, size)) return nullptr;
    std::lock_guard<std::mutex> lock(mutex_);
    segments_.push_back((char *)memory);
    char *block = segments_.back() + (left_ = size - bytes);
    live_[block] = bytes;
    return block;
  }

  void *take(size_t bytes) {
    void *block = find(bytes);
    return block ? block : grow(bytes);
  }

  void give_back(void *block) {
    std::lock_guard<std::mutex> lock(mutex_);
    idle_.emplace(live_.at(block), (char *)block);
    live_.erase(block);
  }

  // Frees the segments if no block is in use.
  void release() {
    std::lock_guard<std::mutex> lock(mutex_);
    if (!live_.empty()) return;
    for (char *memory : segments_) is_host_ ? cuMemFreeHost(memory) : cuMemFree_v2((CUdeviceptr)memory);
    segments_.clear();
    idle_.clear();
    left_ = 0;
  }

 private:
  bool is_host_;
  std::mutex mutex_;
  std::vector<char *> segments_;
  std::multimap<size_t, char *> idle_;
  std::map<void *, size_t> live_;
  size_t left_ = 0;
};

inline thread_local std::string last_error;

// Gives what `allocate` gives, or null with the message of its exception in `last_error`.
template <typename Allocate>
void *catching(Allocate allocate) {
  try {
    return allocate();
  } catch (const std::exception &error) {
    last_error = error.what();
    return nullptr;
  }
}

inline std::runtime_error out_of_memory(size_t bytes) {
  return std::runtime_error("out of memory: tried to allocate " + std::to_string(bytes));
}

EXPORTED __attribute__((used)) inline const char *pool_error() { return last_error.c_str(); }
