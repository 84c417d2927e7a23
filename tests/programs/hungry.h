// Kernels that each take a known share of a compute unit. A name ends with the workgroup's size.
#include "hip_min.h"

#define __shared__ __attribute__((shared))
// Instinct GPUs alone have accumulation registers.
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)
#define AGPR(n) "a" #n
#else
#define AGPR(n) "v0"
#endif
#ifdef __HIP_DEVICE_COMPILE__
#define USE(...) asm volatile("" ::: __VA_ARGS__)
#define TOUCH(array) asm volatile("" ::"v"(array))
#else
#define USE(...)
#define TOUCH(array) (void)array
#endif

#define HUNGRY(X) \
    X(modest, 256, USE("v3")) \
    X(pairs, 128, USE("v3")) \
    X(vector_64, 256, USE("v63")) \
    X(vector_65, 256, USE("v64")) \
    X(vector_97, 64, USE("v96")) \
    X(vector_129, 128, USE("v128")) \
    X(vector_256, 64, USE("v255")) \
    X(accumulating, 256, USE("v41", AGPR(70))) \
    X(scalar, 256, USE("s101")) \
    X(shared_10k, 256, __shared__ char tile[10 << 10]; TOUCH(tile)) \
    X(shared_24k, 64, __shared__ char tile[24 << 10]; TOUCH(tile)) \
    X(scratch, 64, volatile char spill[400]; spill[at] = 1; (void)spill[0])

#define DEFINE(name, size, ...) \
    extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(size, size))) void name##_##size( \
        [[maybe_unused]] int at) { \
        __VA_ARGS__; \
    }
HUNGRY(DEFINE)
