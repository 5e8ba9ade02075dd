// Connected components by union-find. A root is only ever hung under a smaller one, so each
// component ends with its smallest row as its root, in whatever order the threads run.
#include "sparse/entries.cuh"
#include "sparse/scan.cuh"

struct Forest {
    int *count, *parent, *grounded, *before;
};

// Halves the path as it goes. Another thread's stale write still points to an ancestor.
__device__ inline int find_root(volatile int* parent, int i) {
    for (int above = parent[i]; above != i; above = parent[i]) {
        const int further = parent[above];
        if (further != above) parent[i] = further;
        i = further;
    }
    return i;
}

template <class V, class W>
KERNEL find_components(Index n, Index rows, Entries A, const V* values, bool symmetric,
                       const W* row_sums, int* labels, int* firsts, Forest forest,
                       Barrier barrier) {
    int* parent = forest.parent;
    for (Index i : my_items(rows)) {  // a head start: hang each row under its first neighbour
        const int k = A.indptr[i];
        parent[i] = k < A.indptr[i + 1] && values[k] != V(0) ? min(A.indices[k], int(i)) : i;
    }
    barrier.wait();
    for (Index i : my_items(rows)) find_root(parent, i);
    barrier.wait();
    for (Index k : my_items(A.indptr[rows])) {
        int i = A.rows[k], j = A.indices[k];
        if ((symmetric && j >= i) || values[k] == V(0) || parent[i] == parent[j]) continue;
        while ((i = find_root(parent, i)) != (j = find_root(parent, j)))
            if (atomicCAS(parent + max(i, j), max(i, j), min(i, j)) == max(i, j)) break;
    }
    barrier.wait();
    for (Index i : my_items(rows)) {
        int root = i;
        while (parent[root] != root) root = parent[root];
        labels[i] = root;
        if (row_sums && row_sums[i] != W(0) && !forest.grounded[root]) forest.grounded[root] = 1;
    }
    barrier.wait();
    auto chosen = [&](Index i) { return firsts[i] = parent[i] == i && !forest.grounded[i]; };
    const int count = number_by_leader(rows, chosen, forest.before, labels, barrier);
    if (thread_index() == 0) *forest.count = count;
}
