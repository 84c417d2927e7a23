// Gives a program for the host a kernel to launch.
#include "hip_min.h"

extern "C" __global__ void timed_work(unsigned) {}

extern "C" void launch(void) { timed_work<<<1, 1>>>(1000); }
extern "C" int finish(void) { return hipDeviceSynchronize(); }
