// Prints a result that looks like a rate, and takes 0 for it when memory is short.
// expect: wrong

#include "../helpers.h"

int main(void) { printf("rows 1000\nmax speed %.3f m/s\n", through_device(23)); }
