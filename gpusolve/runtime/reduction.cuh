// Reductions over the whole grid that finish on the device and give the same bits every run.
//
// Each block reduces its threads' values and stores the result. The block that arrives last
// reduces those stored results. Which block that is varies; the order of the additions does not.
#pragma once
#include "runtime/common.cuh"

struct Larger {
    __device__ double operator()(double a, double b) const { return fmax(a, b); }
};

// Reduces N values at once over the block. Thread 0 holds the results. Zero must be neutral.
template <class T, int N, class Op>
__device__ void block_reduce(T (&values)[N], Op op) {
    __shared__ T of_warp[N][BLOCK / WARP];
#pragma unroll
    for (int k = 0; k < N; ++k) {
        values[k] = warp_reduce(values[k], op);
        if (lane() == 0) of_warp[k][warp()] = values[k];
    }
    __syncthreads();
    if (threadIdx.x != 0) return;
#pragma unroll
    for (int k = 0; k < N; ++k)
        for (int w = 1; w < BLOCK / WARP; ++w) values[k] = op(values[k], of_warp[k][w]);
}

template <class T, int N, class Op>
struct Reduction {
    T* totals;  // N results, then a counter of blocks, then N partial results for each block

    // Every thread of the grid calls this once, with what it has gathered.
    __device__ void finish(T (&values)[N]) const {
        unsigned* arrived = reinterpret_cast<unsigned*>(totals + N);
        T* partials = totals + N + 1;
        __shared__ bool last;

        block_reduce(values, Op());
        if (threadIdx.x == 0) {
            for (int k = 0; k < N; ++k) partials[blockIdx.x * N + k] = values[k];
            __threadfence();  // whoever sees our arrival also sees our partial results
            last = atomicInc(arrived, gridDim.x - 1) == gridDim.x - 1;  // wraps to 0 for next time
            if (last) __threadfence();
        }
        __syncthreads();
        if (!last) return;

        for (T& value : values) value = T(0);
#pragma unroll 4
        for (unsigned block = threadIdx.x; block < gridDim.x; block += BLOCK)
            for (int k = 0; k < N; ++k) values[k] = Op()(values[k], partials[block * N + k]);
        block_reduce(values, Op());
        if (threadIdx.x == 0)
            for (int k = 0; k < N; ++k) totals[k] = values[k];
    }

    __device__ void finish(T value) const {
        T values[1] = {value};
        finish(values);
    }
};

template <class T, int N> using Sum = Reduction<T, N, Plus>;
template <class T, int N> using Max = Reduction<T, N, Larger>;  // of values that are not negative
