#include "precond/multigrid/laplacian.cuh"
#include "sparse/formats/diagonals.py"

template <class V, class W>
KERNEL size_rows(Index n, const int* indptr, const int* indices, const V* values, const W* row_sums,
                 const W* elsewhere, const double* marks, double* size) {
    find_sizes(n, Laplacian<V>{indptr, indices, values, row_sums}, elsewhere, marks, size);
}

// The matrix times `unit` in the cycle's precision, and the inverse of its l1 diagonal.
// `cast_values` may be null.
template <class V, class W, class C, class R>
KERNEL cast_rows(Index n, const int* indptr, const int* indices, const V* values, const W* row_sums,
                 const W* elsewhere, double unit, C* cast_values, C* cast_sums, R* inverse_l1) {
    weigh_rows(n, Laplacian<V>{indptr, indices, values, row_sums}, elsewhere,
               [&](Index i, W diagonal, Links<W> links) {
                   const double l1 = (magnitude(diagonal) + links.size) * fabs(unit);
                   cast_sums[i] = C(unit * row_sums[i]), inverse_l1[i] = l1 > 0 ? 1 / l1 : 1;
               });
    if (cast_values)
        for (Index k : my_items(indptr[n])) cast_values[k] = C(unit * widen(values[k]));
}

// The same for `count` diagonals, of which `centre` is the main one. `row_class` is null unless they
// stand in a table, which is no wider than there are rows.
template <class V, class W, class C, class R>
KERNEL cast_diagonals(Index n, Index count, Index centre, const V* values,
                      const unsigned char* row_class, const W* row_sums, const W* elsewhere,
                      double unit, C* cast_values, C* cast_sums, R* inverse_l1,
                      unsigned char* cast_class) {
    const Index width = row_class ? TABLE_ROWS : n;
    for (Index i : my_items(n)) {
        const Index place = row_class ? row_class[i] : i;
        const W sum = row_sums[i];
        Links<W> links = {};
#pragma unroll 4
        for (int k = 0; k < count; ++k) {
            const W entry = widen(values[k * width + place]), a = k == centre ? W(0) : entry;
            links.sum += a, links.size += magnitude(a);
        }
        if (elsewhere) links.sum += elsewhere[3 * i], links.size += real(elsewhere[3 * i + 1]);
        const R l1 = (magnitude(sum - links.sum) + links.size) * fabs(unit);
        cast_sums[i] = C(unit * sum), inverse_l1[i] = l1 > 0 ? 1 / l1 : 1;
        if (cast_class) cast_class[i] = place;
    }
    if (cast_values)
        for (Index k : my_items(count * width)) cast_values[k] = C(unit * widen(values[k]));
}

template <class V, class W>
KERNEL sum_kept(Index n, const int* indptr, const int* indices, const V* values, const W* row_sums,
                const int* labels, W* kept) {
    find_kept_sums(n, Laplacian<V>{indptr, indices, values, row_sums}, labels, kept);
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
