// The code object that signals.c loads.
#include "hip_min.h"

extern "C" {
__global__ void timed_left(unsigned) {}
__global__ void timed_right(unsigned) {}
__global__ void timed_after_both(unsigned) {}
__global__ void timed_hare(unsigned) {}
__global__ void timed_tortoise(unsigned) {}
__global__ void timed_after_either(unsigned) {}
}
