// Connected components by union-find. A root is only ever hung under a smaller one, so each
// component ends with its smallest row as its root, in whatever order the threads run.
#include "sparse/entries.cuh"
#include "sparse/primitives/scan.cuh"

struct Forest {
    int *total, *trees, *parent, *grounded, *before;
};

// Halves the path as it goes. What a thread reads or writes may be stale, but is an ancestor still.
__device__ inline int find_root(int* parent, int i) {
    for (int above = parent[i]; above != i; above = parent[i]) {
        const int further = parent[above];
        if (further != above) parent[i] = further;
        i = further;
    }
    return i;
}

__device__ inline void unite(int* parent, int i, int j) {
    while ((i = find_root(parent, i)) != (j = find_root(parent, j))) {
        const int low = min(i, j), high = max(i, j), above = atomicCAS(parent + high, high, low);
        if (above == high) return;
        i = low, j = above;
    }
}

// Hangs each row right under its root. Threads see each other's progress, so their strides double.
__device__ inline void flatten(Index rows, int* parent, Barrier barrier) {
    const volatile int* latest = parent;
    for (Index i : my_items(rows)) {
        int root = parent[i];
        while (parent[root] != root) parent[i] = root = latest[root];
    }
    barrier.wait();
}

template <class V, class W>
KERNEL find_components(Index n, Index rows, Entries A, const V* values, bool symmetric,
                       const W* row_sums, int* labels, int* firsts, Forest forest,
                       Barrier barrier) {
    int* parent = forest.parent;
    int trees = 0;
    for (Index i : my_items(rows)) {  // a head start: hang each row under a low neighbour
        const int begin = A.indptr[i], end = A.indptr[i + 1];
        int least = i;
#pragma unroll
        for (int k = begin; k < begin + 8; ++k)
            least = min(least, k < end && !is_zero(values[k]) ? A.indices[k] : least);
        parent[i] = least, trees += least == i;
    }
    add_over_grid(trees, forest.trees);
    barrier.wait();
    const bool is_joined = *forest.trees == 1;  // as a mesh often is that was numbered in order
    if (!is_joined) {
        flatten(rows, parent, barrier);
        in_step(A.indptr[rows], [&](Index k) {
            const int i = A.rows[k], j = A.indices[k];
            if ((!symmetric || j < i) && parent[i] != parent[j] && values[k] != V(0))
                unite(parent, i, j);
        });
        barrier.wait();
        flatten(rows, parent, barrier);
    }
    for (Index i : my_items(rows)) {
        const int root = labels[i] = is_joined ? 0 : parent[i];
        if (row_sums && row_sums[i] != W(0) && !forest.grounded[root])
            forest.grounded[root] = forest.total[1] = 1;
    }
    barrier.wait();
    auto chosen = [&](Index i) { return firsts[i] = parent[i] == i && !forest.grounded[i]; };
    const int count = number_by_leader(rows, chosen, forest.before, labels, barrier);
    if (thread_index() == 0) *forest.total = count;
}
