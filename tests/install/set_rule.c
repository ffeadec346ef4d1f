// Uses the installed header and library: a rule fails the first of two allocations.
#include <cuda_runtime.h>
#include <cufaultinj.h>
#include <stdio.h>

int main(void) {
  char *reply = cufaultinj_set_rule("{\"call\": \"@alloc\", \"times\": 1}");
  puts(reply);
  cufaultinj_free(reply);

  void *buffer;
  int first = cudaMalloc(&buffer, 4096);
  int second = cudaMalloc(&buffer, 4096);
  printf("allocations returned %d and %d\n", first, second);
  return 0;
}
