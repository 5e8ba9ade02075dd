// A pattern for kernels that give each entry a thread, which balances rows of any length.
#pragma once
#include "runtime/common.cuh"

struct Entries {
    int *indptr, *indices, *rows;
};

// Scrambles the bits of a number.
__device__ inline unsigned scramble(unsigned x) {
    x = (x ^ x >> 16) * 0x45d9f3bu;
    x = (x ^ x >> 16) * 0x45d9f3bu;
    return x ^ x >> 16;
}
