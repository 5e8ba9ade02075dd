#include "blas/level1/vector.cuh"

// Adds to each row the correction of its aggregate. No branch stands between the loads.
template <class T>
KERNEL prolong(Index n, const int* labels, double weight, const T* coarse, T* x) {
    admit_next();
    const unsigned first = blockIdx.x * BLOCK * IN_FLIGHT + threadIdx.x, last = n - 1;
    if (n == 0) return follow_previous();
    int found[IN_FLIGHT];
    Pair<T> items[IN_FLIGHT];
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k) found[k] = labels[min(first + k * BLOCK, last)];
    follow_previous();
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k)
        items[k] = {x[min(first + k * BLOCK, last)], coarse[max(found[k], 0)]};
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k) {
        const T sum = items[k].x + (found[k] < 0 ? 0 : Real<T>(weight)) * items[k].y;
        if (first + k * BLOCK < n) x[first + k * BLOCK] = sum;
    }
}
