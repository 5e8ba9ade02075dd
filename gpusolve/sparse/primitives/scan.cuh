// Exclusive prefix sums by reduce-then-scan, as two phases of a kernel. Each block adds up its
// segment of the items, and then scans it, starting from the total of the segments before it.
#pragma once
#include "runtime/cuda/phases.cuh"

// The sum of `value` over this lane and those before it.
__device__ inline int warp_scan(int value) {
    for (int distance = 1; distance < WARP; distance *= 2) {
        const int earlier = from_lane(value, max(lane() - distance, 0));
        if (lane() >= distance) value += earlier;
    }
    return value;
}

// The sum of `value` over the threads before this one; `total` becomes that over the block.
__device__ inline int block_scan(int value, int& total) {
    __shared__ int of_warp[BLOCK / WARP];
    int sum = warp_scan(value);
    __syncthreads();  // the previous call has finished reading
    if (lane() == WARP - 1) of_warp[warp()] = sum;
    __syncthreads();
    total = 0;
    for (int w = 0; w < BLOCK / WARP; ++w) {
        if (w < warp()) sum += of_warp[w];
        total += of_warp[w];
    }
    return sum - value;
}

// sums[k] = item(0) + ... + item(k − 1), for k up to and including n. Ends with a barrier.
template <class Item>
__device__ void scan(Index n, Item item, int* sums, Barrier barrier) {
    constexpr int PER_THREAD = 4;
    const Index segment = n / gridDim.x + 1, first = blockIdx.x * segment,
                stop = min(first + segment, n + 1);
    int part = 0, base;
#pragma unroll 4
    for (Index k = first + threadIdx.x; k < min(stop, n); k += BLOCK) part += sums[k] = item(k);
    block_scan(part, base);
    if (threadIdx.x == 0) barrier.per_block()[blockIdx.x] = base;
    barrier.wait();

    part = 0;
    for (Index block : Range{threadIdx.x, blockIdx.x, BLOCK}) part += barrier.per_block()[block];
    block_scan(part, base);
    for (Index tile : Range{first, stop, BLOCK * PER_THREAD}) {
        const Index mine = tile + threadIdx.x * PER_THREAD;
        int items[PER_THREAD], own = 0, total;
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k)
            own += items[k] = mine + k < min(stop, n) ? sums[mine + k] : 0;
        int sum = base + block_scan(own, total);
#pragma unroll
        for (int k = 0; k < PER_THREAD; sum += items[k++])
            if (mine + k < stop) sums[mine + k] = sum;
        base += total;
    }
    barrier.wait();
}

// Replaces each row's leader by that leader's number among the chosen rows, or by −1 if it is not
// one. `before` has room for n + 1 sums. Returns how many are chosen.
template <class Chosen>
__device__ int number_by_leader(Index n, Chosen chosen, int* before, int* leaders,
                                Barrier barrier) {
    scan(n, chosen, before, barrier);
    for (Index i : my_items(n)) {
        const int leader = leaders[i];
        leaders[i] = leader >= 0 && before[leader + 1] > before[leader] ? before[leader] : -1;
    }
    return before[n];
}
