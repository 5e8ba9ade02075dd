// Gathers neighbouring rows into clusters, and moves a matrix into their order.
#include "runtime/reduction.cuh"
#include "sparse/graph/renumbering.py"
#include "sparse/primitives/scan.cuh"

constexpr int SEED_BITS = 26;

// Counts the rows whose first and last columns are both far from those of the row before.
KERNEL count_scattered(Index n, const int* indptr, const int* indices, Sum<double, 1> result) {
    int count = 0;
    for (Index i : my_items(n)) {
        if (i == 0) continue;
        const int before = indptr[i - 1], begin = indptr[i], end = indptr[i + 1];
        auto far = [&](int a, int b) {
            return max(indices[a], indices[b]) - min(indices[a], indices[b]) > NEAR;
        };
        count += before < begin && begin < end && far(before, begin) && far(begin - 1, end - 1);
    }
    result.finish(count);
}

// Every CLUSTER-th row is a seed, and all grow outwards one step a round. A claim is the rounds
// left above the seed's number, so the earliest wins, and among those the largest seed.
// `grown` starts as zeros, and says in which rounds any cluster grew.
KERNEL grow_clusters(Index n, const int* indptr, const int* indices, int* claims, int* grown,
                     Barrier barrier) {
    for (Index i : my_items(n))
        claims[i] = i / CLUSTER | (i % CLUSTER ? 0 : GROWTH_ROUNDS << SEED_BITS);
    for (int left = GROWTH_ROUNDS; left > 1; --left) {
        barrier.wait();
        if (left < GROWTH_ROUNDS && !grown[left + 1]) break;
        bool grows = false;
        in_step(n, [&](Index i) {
            const int claim = claims[i];
            if (claim >> SEED_BITS != left) return;
            grows = true;
            for (int k = indptr[i]; k < indptr[i + 1]; ++k)
                atomicMax(claims + indices[k], claim - (1 << SEED_BITS));
        });
        if (__syncthreads_or(grows) && threadIdx.x == 0) grown[left] = 1;
    }
    barrier.wait();
    for (Index i : my_items(n)) claims[i] &= (1 << SEED_BITS) - 1;
}

// Row i of the new matrix is row order[i] of the old. `place` becomes the inverse of `order`.
template <class V>
KERNEL permute_matrix(Index n, const int* order, const int* indptr, const int* indices,
                      const V* values, int* place, int* new_indptr, int* new_indices, V* new_values,
                      Barrier barrier) {
    for (Index i : my_items(n)) place[order[i]] = i;
    scan(n, [&](Index i) { return indptr[order[i] + 1] - indptr[order[i]]; }, new_indptr, barrier);
    constexpr int TEAM = 8;  // threads that share a row
    for (Index item : my_items(n * TEAM)) {
        const Index i = item / TEAM, shift = indptr[order[i]] - new_indptr[i];
        for (int k = new_indptr[i] + item % TEAM; k < new_indptr[i + 1]; k += TEAM)
            new_indices[k] = place[indices[k + shift]], new_values[k] = values[k + shift];
    }
}

// out = x[order]
template <class T>
KERNEL gather(Index n, const int* order, const T* x, T* out) {
    for (Index i : my_items(n)) out[i] = x[order[i]];
}
