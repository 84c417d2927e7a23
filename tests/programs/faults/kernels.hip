// The code object that gpu.h loads.
#include "hip_min.h"

extern "C" {
__global__ void timed_brief(unsigned) {}
__global__ void timed_last(unsigned) {}
}
