// Connected components by union-find. A root is only ever hung under a smaller one, so each
// component ends with its smallest row as its root, in whatever order the threads run.
#include "sparse/entries.cuh"

// Halves the path as it goes. Another thread's stale write still points to an ancestor.
__device__ inline int find_root(volatile int* parent, int i) {
    for (int above = parent[i]; above != i; above = parent[i]) {
        const int further = parent[above];
        if (further != above) parent[i] = further;
        i = further;
    }
    return i;
}

KERNEL start_apart(Index n, int* parent, int* chosen) {
    for (Index i : my_items(n)) parent[i] = i, chosen[i] = 1;
}

template <class V>
KERNEL unite(Index n, Entries A, const V* values, bool symmetric, int* parent) {
    for (Index k : my_items(n)) {
        int i = A.rows[k], j = A.indices[k];
        if ((symmetric && j > i) || values[k] == V(0)) continue;
        while ((i = find_root(parent, i)) != (j = find_root(parent, j)))
            if (atomicCAS(parent + max(i, j), max(i, j), min(i, j)) == max(i, j)) break;
    }
}

// Leaves `chosen` set only at the roots of components whose row sums, if given, are all zero.
template <class W>
KERNEL choose_roots(Index n, const W* row_sums, int* parent, int* roots, int* chosen) {
    for (Index i : my_items(n)) {
        const int root = roots[i] = find_root(parent, i);
        if (root != i) chosen[i] = 0;
        if (row_sums && row_sums[i] != W(0) && chosen[root]) chosen[root] = 0;
    }
}

// Replaces each row's leader by that leader's number among the chosen, or by −1.
KERNEL number_groups(Index n, const int* before, int* leaders) {
    for (Index i : my_items(n)) {
        const int leader = leaders[i];
        leaders[i] = before[leader + 1] > before[leader] ? before[leader] : -1;
    }
}
