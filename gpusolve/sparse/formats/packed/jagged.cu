#include "sparse/formats/packed/jagged.cuh"

// Calls use(place, entries) with each four of row i's entries in CSR; padding is −1. The row's last
// entry takes the place of its diagonal one. Returns the number of calls.
template <class Form, class Use>
__device__ int for_each_four(Index i, Index n, const int* indptr, const int* indices, Form form,
                             Use use) {
    const int begin = indptr[min(i, n)], stop = indptr[min(i + 1, n)];
    int diagonal = stop;
#pragma unroll 8
    for (int k = begin; k < stop; ++k) diagonal = indices[k] == i ? k : diagonal;
    const int end = stop - (diagonal < stop);
    unsigned next = first_place(form.indptr, form.spare, i);
    for (int first = begin; __ballot_sync(ALL_LANES, first < end); first += 4) {
        const unsigned place = take_place(first < end, next);
        int entries[4];
#pragma unroll
        for (int s = 0, k = first; s < 4; ++s, ++k)
            entries[s] = k >= end ? NONE : k == diagonal ? end : k;
        if (first < end) use(place, entries);
    }
    return (end - begin + 3) / 4;
}

template <class V, class Form>
KERNEL pack_rows(Index n, const int* indptr, const int* __restrict__ indices,
                 const V* __restrict__ values, double unit, Form form) {
    for (Index i : my_items_by_warp(n)) {
        auto pack = [&](unsigned place, const int* entries) {
            FourColumns columns;
            FourValues rounded;
#pragma unroll
            for (int s = 0; s < 4; ++s) {
                const int k = entries[s] == NONE ? entries[0] : entries[s];
                columns.of[s] = indices[k];
                rounded.of[s] = to_bfloat(unit * values[k]) * (entries[s] != NONE);
            }
            form.columns[place] = columns, form.values[place] = rounded;
        };
        const int length = for_each_four(i, n, indptr, indices, form, pack);
        if (i < n) form.lengths[i] = length;
    }
}

// Back to CSR's values, which start as zeros.
template <class Form>
KERNEL unpack_rows(Index n, const int* indptr, const int* indices, Form form, float* values) {
    for (Index i : my_items_by_warp(n))
        for_each_four(i, n, indptr, indices, form, [&](unsigned place, const int* entries) {
            for (int s = 0; s < 4 && entries[s] != NONE; ++s)
                values[entries[s]] = unpacked(form.values[place].of[s]);
        });
}
