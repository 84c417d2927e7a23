// The virtual GPU runs this for as many microseconds as its argument says.
#include "hip_min.h"

extern "C" __global__ void timed_step(unsigned) {}
