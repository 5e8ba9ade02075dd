// Exclusive prefix sums. Each block owns a segment: one launch adds up the segments, and a second
// scans each, starting from the total of those before it.
#include "runtime/reduction.cuh"

constexpr int PER_THREAD = 8;

__device__ inline int count_of(int item) { return item; }
__device__ inline int count_of(unsigned mask) { return __popc(mask); }

template <class T>
KERNEL add_segments(Index n, Index size, Index segment, const T* items, int* totals) {
    const Index first = blockIdx.x * segment;
    int sum[1] = {};
    for (Index k : Range{first + threadIdx.x, min(first + segment, size), BLOCK}) sum[0] += count_of(items[k]);
    block_reduce(sum, Plus());
    if (threadIdx.x == 0) totals[blockIdx.x] = sum[0];
}

// The sum of `value` over the threads before this one; `total` becomes that over the block.
__device__ inline int block_scan(int value, int& total) {
    __shared__ int of_warp[BLOCK / WARP];
    int sum = value;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const int earlier = from_lane(sum, max(lane() - distance, 0));
        if (lane() >= distance) sum += earlier;
    }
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

// Writes size + 1 sums: the last is the total, which also goes to `total_out` if that is given.
// Without `totals`, each block adds up the items before its segment itself.
template <class T>
KERNEL scan_segments(Index n, Index size, Index segment, const T* items, const int* totals, int* sums,
                     int* total_out) {
    int before = 0, base;
    if (totals)
        for (Index block : Range{threadIdx.x, blockIdx.x, BLOCK}) before += totals[block];
    else
#pragma unroll 8
        for (int k = threadIdx.x; k < blockIdx.x * segment; k += BLOCK) before += count_of(items[k]);
    block_scan(before, base);

    const Index first = blockIdx.x * segment, stop = min(first + segment, size + 1);
    for (Index tile : Range{first, stop, BLOCK * PER_THREAD}) {
        const Index mine = tile + threadIdx.x * PER_THREAD;
        int counts[PER_THREAD], own = 0, total;
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k) own += counts[k] = mine + k < size ? count_of(items[mine + k]) : 0;
        int sum = base + block_scan(own, total);
#pragma unroll
        for (int k = 0; k < PER_THREAD; ++k) {
            if (mine + k < stop) sums[mine + k] = sum;
            if (mine + k == size && total_out) *total_out = sum;
            sum += counts[k];
        }
        base += total;
    }
}
