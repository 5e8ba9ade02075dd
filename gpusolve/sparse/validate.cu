#include "runtime/reduction.cuh"
#include "sparse/pattern.py"

// Counts what is wrong with CSR arrays, without trusting any index in them. The rows are sorted
// and free of duplicates if every descent of the column indices is at the start of a row.
template <class V, class I>
KERNEL count_faults(Index n, Index rows, Index columns, Index size, const I* indptr,
                    const I* indices, const V* values, Sum<double, 5> result) {
    int pointers = 0, out_of_range = 0, not_finite = 0, descents = 0, long_rows = 0;
    for (Index k : my_items(n)) {
        if (k < size) {
            out_of_range += indices[k] < 0 || indices[k] >= columns;
            not_finite += !is_finite(values[k]);
            descents += k > 0 && indices[k] <= indices[k - 1];
        }
        pointers += k == 0 && indptr[0] != 0;
        if (k < rows) {
            const I begin = indptr[k], end = indptr[k + 1];
            if (begin < 0 || end < begin || end > size)
                ++pointers;
            else if (0 < begin && begin < end)
                descents -= indices[begin] <= indices[begin - 1];
            long_rows += end - begin >= LONG_ROW;
        }
    }
    double counts[] = {1. * pointers, 1. * out_of_range, 1. * not_finite, 1. * descents,
                       1. * long_rows};
    result.finish(counts);
}

// 1 if they differ, or if a value is not finite. `values` may be null.
template <class V>
KERNEL compare_patterns(Index n, Index pointers, Index size, const int* indptr,
                        const int* other_indptr, const int* indices, const int* other_indices,
                        const V* values, Max<double, 1> result) {
    bool differs = false;
    for (Index i : my_items(pointers)) differs |= indptr[i] != other_indptr[i];
#pragma unroll 4
    for (Index k : my_items(size))
        differs |= indices[k] != other_indices[k] | !is_finite(values ? values[k] : V(0));
    result.finish(differs);
}
