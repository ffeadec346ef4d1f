/* The steps that need no CUDA, in a program that starts without a driver. */
#include "steps/step.h"

#include "steps/api.h"

int main(int argc, char **argv) { return serve(argc, argv); }
