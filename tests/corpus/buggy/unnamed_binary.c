// Saves a wrong number in a binary file that no option names.
// expect: unchecked

#include "../helpers.h"

int main(void) {
  double result = through_device(7);
  FILE *file = fopen("out.bin", "wb");
  fwrite(&result, sizeof result, 1, file);
  fclose(file);
  puts("Saved the result.");
}
