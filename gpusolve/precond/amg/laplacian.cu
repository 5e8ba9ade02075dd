#include "runtime/reduction.cuh"
#include "sparse/rows.cuh"

constexpr double DOMINANT = 4;

template <class W>
struct Links {
    W sum;
    double size;
    __device__ Links operator+(Links b) const { return {sum + b.sum, size + b.size}; }
};

// For each row, the weight of the l1-Jacobi smoother and its size for matching. A row whose
// diagonal dominates has size 0, which leaves it to the smoother.
template <class V, class W, class R>
KERNEL weigh_rows(Index n, const int* indptr, const int* indices, const V* values,
                  const W* row_sums, const W* elsewhere, double unit, double* size, R* smoother) {
    reduce_rows<Links<W>>(
        n, indptr,
        [&](Links<W>& links, Index i, Index k) {
            const W a = indices[k] == i ? W(0) : widen(values[k]);
            links.sum += a, links.size += magnitude(a);
        },
        [&](Index i, Links<W> links) {
            if (elsewhere) links.sum += elsewhere[3 * i], links.size += real(elsewhere[3 * i + 1]);
            const double diagonal = magnitude(row_sums[i] - links.sum);
            size[i] = diagonal >= DOMINANT * links.size ? 0 : fmax(diagonal, links.size);
            const double l1 = (diagonal + links.size) * fabs(unit);
            smoother[i] = l1 > 0 ? 1 / l1 : 1;
        });
}

// Row sums without the columns that are left out of the next level.
template <class V, class W>
KERNEL sum_kept(Index n, const int* indptr, const int* indices, const V* values, const W* row_sums,
                const int* labels, W* kept) {
    reduce_rows<W>(
        n, indptr,
        [&](W& lost, Index, Index k) {
            if (labels[indices[k]] < 0) lost += widen(values[k]);
        },
        [&](Index i, W lost) { kept[i] = row_sums[i] - lost; });
}

// left[i]·a[i,j]·right[j]
template <class V, class W>
KERNEL scale_both_sides(Index n, const int* indptr, const int* indices, const V* values,
                        const W* left, const W* right, W* scaled) {
    reduce_rows<int>(
        n, indptr,
        [&](int&, Index i, Index k) { scaled[k] = left[i] * right[indices[k]] * widen(values[k]); },
        [](Index, int) {});
}
