#include "runtime/reduction.cuh"

// Subtracts each component's mean from its members, one block a component.
template <class T>
KERNEL remove_means(Index n, const int* indptr, const int* members, T* x) {
    __shared__ T mean;
    take_turn();
    const int begin = indptr[blockIdx.x], end = indptr[blockIdx.x + 1];
    T sum[1] = {};
#pragma unroll 4
    for (int k = begin + threadIdx.x; k < end; k += BLOCK) sum[0] += x[members[k]];
    block_reduce(sum, Plus());
    if (threadIdx.x == 0) mean = sum[0] / T(end - begin);
    __syncthreads();
#pragma unroll 4
    for (int k = begin + threadIdx.x; k < end; k += BLOCK) x[members[k]] -= mean;
}
