// Passes over a level's rows. Entries on the diagonal are ignored: the row sums imply them.
#pragma once
#include "precond/multigrid/parameters.py"
#include "sparse/rows.cuh"

template <class V>
struct Laplacian {
    const int *indptr, *indices;
    const V* values;
    const Wide<V>* row_sums;
};

template <class W>
struct Links {
    W sum;
    double size;
    __device__ Links operator+(Links b) const { return {sum + b.sum, size + b.size}; }
};

// Calls use(i, diagonal, links) for each row. row_statistics.py explains `elsewhere`.
template <class V, class Use>
__device__ void weigh_rows(Index n, Laplacian<V> A, const Wide<V>* elsewhere, Use use) {
    using W = Wide<V>;
    reduce_rows<Links<W>>(
        n, A.indptr,
        [&](Links<W>& links, Index i, Index k) {
            const W entry = widen(A.values[k]);  // loaded without waiting for its column
            const W a = A.indices[k] == i ? W(0) : entry;
            links.sum += a, links.size += magnitude(a);
        },
        [&](Index i, Links<W> links) {
            if (elsewhere) links.sum += elsewhere[3 * i], links.size += real(elsewhere[3 * i + 1]);
            use(i, A.row_sums[i] - links.sum, links);
        });
}

// Each row's size for matching. One whose diagonal dominates gets 0, and is left to the smoother.
// It is negative where `marks` is, which may be null or `size` itself.
template <class V>
__device__ void find_sizes(Index n, Laplacian<V> A, const Wide<V>* elsewhere, const double* marks,
                           double* size) {
    weigh_rows(n, A, elsewhere, [&](Index i, Wide<V> diagonal, Links<Wide<V>> links) {
        const double alike = (links.size + (real(diagonal) < 0 ? -1 : 1) * real(links.sum)) / 2;
        const double least = DOMINANT * (links.size - alike) + DOMINANT_OVER_POSITIVE * alike;
        const double whole =
            magnitude(diagonal) >= least ? 0 : fmax(magnitude(diagonal), links.size);
        size[i] = marks && marks[i] < 0 ? -whole : whole;
    });
}

// Row sums without the columns that are left out of the next level.
template <class V>
__device__ void find_kept_sums(Index n, Laplacian<V> A, const int* labels, Wide<V>* kept) {
    reduce_rows<Wide<V>>(
        n, A.indptr,
        [&](Wide<V>& lost, Index, Index k) {
            const Wide<V> entry = widen(A.values[k]);
            lost += labels[A.indices[k]] < 0 ? entry : Wide<V>(0);
        },
        [&](Index i, Wide<V> lost) { kept[i] = A.row_sums[i] - lost; });
}
