// What a timeline must draw: functions that launch 500 kernels, and two regions that overlap.
// Build it with -finstrument-functions.
#include "hip_min.h"
#include <dlfcn.h>

// The device has no hooks to call.
__global__ __attribute__((no_instrument_function)) void nothing() {}

extern "C" __attribute__((noinline)) void launch_all() {
    for (int i = 0; i < 500; i++) nothing<<<1, 1>>>();
}

int main() {
    using Region = void (*)(const char *);
    auto push = reinterpret_cast<Region>(dlsym(RTLD_DEFAULT, "roctap_region_push"));
    auto pop = reinterpret_cast<Region>(dlsym(RTLD_DEFAULT, "roctap_region_pop"));
    if (!push || !pop) return 2;
    push("first");
    push("second");
    pop("first");
    launch_all();
    pop("second");
    return hipDeviceSynchronize();
}
