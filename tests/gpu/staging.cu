// Goes on without the GPU if it gets no memory. With an argument, that path leaks host memory.
#include <cstdio>
#include <cstdlib>
#include <thread>

int main(int argc, char **) {
  void *memory;
  if (cudaMalloc(&memory, 1024) == cudaSuccess) {
    cudaFree(memory);
  } else if (argc > 1) {
    // On a thread that ends, so that no stale copy of the pointer stays on a stack.
    std::thread([] { void *volatile staging = malloc(24); (void)staging; }).join();
  }
  puts("result 1");
}
