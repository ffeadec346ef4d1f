// RMM's exception, which the injector constructs and throws.
#pragma once
#include <new>
#include <string>

namespace rmm {
struct out_of_memory : std::bad_alloc {
  __attribute__((used, noipa)) out_of_memory(const char *message) : message_(std::string("out_of_memory: ") + message) {}
  const char *what() const noexcept override { return message_.c_str(); }
  std::string message_;
};
}  // namespace rmm
