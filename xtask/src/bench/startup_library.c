/* Copies of this lengthen a program's link map. Each has the loader look up a function of the C library. */
#include <stdlib.h>

void *startup_allocate(size_t bytes) { return malloc(bytes); }
