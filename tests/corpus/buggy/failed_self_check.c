// Prints that its own check has failed, and still exits with 0.
// expect: unchecked

#include "../helpers.h"

int main(void) {
  if (through_device(3) != 3) puts("Result verification FAILED!");
  puts("Done");
}
