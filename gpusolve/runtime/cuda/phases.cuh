// Kernels with several phases. Set-up is a long chain of short steps, and launching one from
// Python costs ten times as much as a barrier across the grid.
#pragma once
#include "runtime/common.cuh"

template <class T>
__device__ void fill_zeros(Index n, T* x) {
    for (Index i : my_items(n)) x[i] = 0;
}

// Adds up the threads' whole numbers. One atomic for each warp would queue for longer than a phase.
template <class T>
__device__ void add_over_grid(T value, T* total) {
    __shared__ T of_warp[BLOCK / WARP];
    value = warp_reduce(value);
    if (lane() == 0) of_warp[warp()] = value;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int w = 1; w < BLOCK / WARP; ++w) value += of_warp[w];
    if (value) atomicAdd(total, value);
}

constexpr int BATCH = 4;

// Calls work(items) for this thread's items, BATCH at a time, so that their loads wait together.
// Those past the end repeat the last. Warps stay together, as with `in_step`.
template <class Work>
__device__ void in_batches(Index n, Work work) {
    for (Index first : Range{thread_index(), n + lane(), thread_count() * BATCH}) {
        int items[BATCH];
        bool counts[BATCH];
#pragma unroll
        for (int s = 0; s < BATCH; ++s) {
            const Index item = first + s * thread_count();
            items[s] = min(item, n - 1), counts[s] = item < n;
        }
        work(items, counts);
        __syncwarp();
    }
}

// Counts an arrival, after all that this block has written. Returns the count before.
__device__ inline unsigned arrive(unsigned* arrivals) {
#ifdef __CUDA_ARCH__
    unsigned before;
    asm volatile("atom.add.release.gpu.u32 %0, [%1], 1;" : "=r"(before) : "l"(arrivals) : "memory");
    return before;
#else
    return atomicAdd(arrivals, 1u);
#endif
}

// The count so far. What those blocks wrote before they arrived can then be read.
__device__ inline unsigned arrived(const unsigned* arrivals) {
#ifdef __CUDA_ARCH__
    unsigned count;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(count) : "l"(arrivals) : "memory");
    return count;
#else
    return __nanosleep(0), *arrivals;  // under emulation, lets the other blocks run
#endif
}

// Its kernel is launched cooperatively, so all blocks are running and none waits for ever.
struct Barrier {
    unsigned* arrivals;  // starts at 0, and is followed by one word for each block

    // What any thread wrote before this, all threads see after it.
    __device__ void wait() const {
        __syncthreads();
        if (threadIdx.x == 0) {
            const unsigned goal = (arrive(arrivals) / gridDim.x + 1) * gridDim.x;
            while (arrived(arrivals) < goal) continue;
        }
        __syncthreads();
    }

    __device__ int* per_block() const { return reinterpret_cast<int*>(arrivals + 1); }
};
