// The bfloat16 format: the upper half of a float, which keeps its range and 8 bits of its digits.
#pragma once
#include "runtime/common.cuh"

using Bfloat = unsigned short;

__device__ inline Bfloat to_bfloat(float x) { return (__float_as_uint(x) + 0x8000) >> 16; }

// A stored entry as a number.
__device__ inline float unpacked(Bfloat x) { return __uint_as_float(unsigned(x) << 16); }
template <class V>
__device__ V unpacked(V x) {
    return x;
}
