// What every kernel uses: the launch shape, loops over the grid, and warp-wide exchange.
#pragma once
#include "runtime/kernel.py"
#include "runtime/numbers.cuh"

using Index = long long;

constexpr unsigned ALL_LANES = 0xffffffffu;

// The most blocks that a multiprocessor holds.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr int MOST_BLOCKS = 8;
#else
constexpr int MOST_BLOCKS = 4;  // at least
#endif

// A kernel's first parameter is its number of items; the runtime sizes the grid from it.
#define KERNEL __global__ void __launch_bounds__(BLOCK)
// The same for blocks of `threads`, with few enough registers that a multiprocessor holds
// `resident` of them. thread_index and my_items assume BLOCK threads.
#define KERNEL_OF(threads, resident) __global__ void __launch_bounds__(threads, resident)

__device__ inline int lane() { return threadIdx.x % WARP; }
__device__ inline int warp() { return threadIdx.x / WARP; }
__device__ inline Index thread_index() { return Index(blockIdx.x) * BLOCK + threadIdx.x; }
__device__ inline Index thread_count() { return Index(gridDim.x) * BLOCK; }

// In a graph, a kernel declared with overlaps=True may start before the previous one has ended.
// It calls admit_next to allow the same of the next, and follow_previous before it writes
// anything or reads what a kernel may have written. It must not mark such data __restrict__,
// which would let the compiler move the read up.
__device__ inline void admit_next() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void follow_previous() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#elif defined(ON_FOLLOW_PREVIOUS)
    ON_FOLLOW_PREVIOUS;
#endif
}

// For a kernel with nothing to read early.
__device__ inline void take_turn() { admit_next(), follow_previous(); }

// first, first + step, ... below stop, for a range-based loop.
struct Range {
    Index first, stop, step;
    __device__ Range begin() const { return *this; }
    __device__ Range end() const { return *this; }
    __device__ bool operator!=(const Range&) const { return first < stop; }
    __device__ void operator++() { first += step; }
    __device__ Index operator*() const { return first; }
};

// This thread's share of 0..n. Neighbouring threads get neighbouring items, so loads coalesce.
__device__ inline Range my_items(Index n) { return {thread_index(), n, thread_count()}; }

// The same, but whole warps stay in the loop together: the last warp sees items past n.
__device__ inline Range my_items_by_warp(Index n) { return my_items((n + WARP - 1) / WARP * WARP); }

// Calls work(i) for this thread's items, where some take longer than others. A plain loop would
// let a warp's lanes drift apart for good, and then none of their loads coalesce.
template <class Work>
__device__ void in_step(Index n, Work work) {
    for (Index i : my_items_by_warp(n)) {
        if (i < n) work(i);
        __syncwarp();
    }
}

// The value that lane `source` holds. All lanes must call it.
template <class T>
__device__ T from_lane(T value, int source) {
    int words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (int& word : words) word = __shfl_sync(ALL_LANES, word, source);
    memcpy(&value, words, sizeof(T));
    return value;
}

// The lowest lane of a ballot.
__device__ inline int first_lane(unsigned ballot) { return __ffs(ballot) - 1; }

// Gives the lanes that `need` one the next places from `next`, in their order.
template <class I>
__device__ I take_place(bool need, I& next) {
    const unsigned lanes = __ballot_sync(ALL_LANES, need);
    const I place = next + __popc(lanes & ((1u << lane()) - 1));
    next += __popc(lanes);
    return place;
}

struct Plus {
    template <class T>
    __device__ T operator()(T a, T b) const {
        return a + b;
    }
};

// Combines the lanes' values in a fixed butterfly; every lane gets the result.
template <class T, class Op = Plus>
__device__ T warp_reduce(T value, Op op = {}) {
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = op(value, from_lane(value, lane() ^ distance));
    return value;
}
