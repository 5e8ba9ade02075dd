#include "runtime/reduction.cuh"

template <class T>
KERNEL collect_sum(Index n, T* totals) {
    take_turn();
    T total[1];
    LateSum<T, 1>{totals}.collect(total);
}

// Leaves a LateSum of `count` values as if a single block had made it. The layout is `Partials`'.
template <class T>
KERNEL condense_sums(Index n, Index count, T* totals) {
    unsigned* blocks = reinterpret_cast<unsigned*>(totals + count);
    T* parts = totals + count + 1;
    for (int k = 0; k < count; ++k) {
        T sum[1] = {};
        for (Index block : Range{threadIdx.x, *blocks, BLOCK}) sum[0] += parts[block * count + k];
        block_reduce(sum, Plus());
        if (threadIdx.x == 0) parts[k] = sum[0];
        __syncthreads();
    }
    if (threadIdx.x == 0) *blocks = 1;
}
