// Kernels with several phases. Set-up is a long chain of short steps, and launching one from
// Python costs ten times as much as a barrier across the grid.
#pragma once
#include "runtime/common.cuh"

template <class T>
__device__ void fill_zeros(Index n, T* x) {
    for (Index i : my_items(n)) x[i] = 0;
}

// Its kernel is launched cooperatively, so all blocks are running and none waits for ever.
struct Barrier {
    unsigned* arrivals;  // starts at 0, and is followed by one word for each block

    // What any thread wrote before this, all threads see after it.
    __device__ void wait() const {
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            const unsigned goal = (atomicAdd(arrivals, 1u) / gridDim.x + 1) * gridDim.x;
            while (*static_cast<volatile unsigned*>(arrivals) < goal) __nanosleep(20);
            __threadfence();
        }
        __syncthreads();
    }

    __device__ int* per_block() const { return reinterpret_cast<int*>(arrivals + 1); }
};
