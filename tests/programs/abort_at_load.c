/* Linked into a library that must never be run. */
#include <stdlib.h>

__attribute__((constructor)) static void load(void) { abort(); }
