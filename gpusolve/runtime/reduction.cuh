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

// A reduction's memory: N results, a count of blocks, then N partial results for each block.
template <class T, int N>
struct Partials {
    T* totals;

    __device__ unsigned* blocks() const { return reinterpret_cast<unsigned*>(totals + N); }
    __device__ T& part(unsigned block, int k) const { return totals[N + 1 + block * N + k]; }

    template <class Op>
    __device__ void store(T (&values)[N], Op op) const {
        block_reduce(values, op);
        if (threadIdx.x == 0)
            for (int k = 0; k < N; ++k) part(blockIdx.x, k) = values[k];
    }

    // One block reduces the partial results. Its thread 0 stores the totals, and holds them.
    template <class Op>
    __device__ void collect(unsigned count, T (&values)[N], Op op) const {
        for (T& value : values) value = T(0);
        constexpr int AT_ONCE = N > 4 ? 1 : 5;  // loads that wait together
        for (unsigned first = threadIdx.x; first < count; first += AT_ONCE * BLOCK) {
            T parts[AT_ONCE][N] = {};
#pragma unroll
            for (int s = 0; s < AT_ONCE * N; ++s)
                if (const unsigned block = first + s / N * BLOCK; block < count)
                    parts[s / N][s % N] = part(block, s % N);
#pragma unroll
            for (int s = 0; s < AT_ONCE * N; ++s)
                values[s % N] = op(values[s % N], parts[s / N][s % N]);
        }
        block_reduce(values, op);
        if (threadIdx.x == 0)
            for (int k = 0; k < N; ++k) totals[k] = values[k];
    }
};

template <class T, int N, class Op>
struct Reduction : Partials<T, N> {
    // Every thread of the grid calls this once, with what it has gathered.
    __device__ void finish(T (&values)[N]) const {
        __shared__ bool last;
        this->store(values, Op());
        if (threadIdx.x == 0) {
            __threadfence();  // whoever sees our arrival also sees our partial results
            last = atomicInc(this->blocks(), gridDim.x - 1) ==
                   gridDim.x - 1;  // wraps to 0 for next time
            if (last) __threadfence();
        }
        __syncthreads();
        if (last) this->collect(gridDim.x, values, Op());
    }

    __device__ void finish(T value) const {
        T values[1] = {value};
        finish(values);
    }
};

template <class T, int N>
using Sum = Reduction<T, N, Plus>;
template <class T, int N>
using Max = Reduction<T, N, Larger>;  // of values that are not negative

// A sum that the next kernel collects. Inside a graph, that costs less than the fences above.
template <class T, int N>
struct LateSum : Partials<T, N> {
    __device__ void finish(T (&values)[N]) const {
        this->store(values, Plus());
        if (thread_index() == 0) *this->blocks() = gridDim.x;
    }

    __device__ void finish(T value) const {
        T values[1] = {value};
        finish(values);
    }

    __device__ void collect(T (&values)[N]) const {
        Partials<T, N>::collect(*this->blocks(), values, Plus());
    }
};
