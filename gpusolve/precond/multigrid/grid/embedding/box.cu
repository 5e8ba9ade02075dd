#include "sparse/entries.cuh"
#include "sparse/formats/diagonals.cuh"

// Each row's point, and the inverse. `rows` starts as −1.
KERNEL place_rows(Index n, Index runs, const int* starts, const int* shifts, int* points,
                  int* rows) {
    for (Index i : my_items(n))
        rows[points[i] = i + shifts[lower_bound(starts, 0, runs, i + 1) - 1]] = i;
}

// Writes the rows into the box's diagonals, which start as zeros. A long link is on none of them.
template <class V, class Form>
KERNEL fill_box(Index n, const int* indptr, const int* __restrict__ indices,
                const V* __restrict__ values, const double* row_sums,
                const int* __restrict__ points, Index size, Form box) {
    for (Index i : my_items(n)) {
        const int point = points[i];
        const_cast<double*>(box.row_sums)[point] = row_sums[i];
#pragma unroll 4
        for (int k = indptr[i]; k < indptr[i + 1]; ++k) {
            const int offset = points[indices[k]] - point;
#pragma unroll
            for (int d = 0; d < Form::DIAGONALS; ++d)
                if (offset == box.offsets[d])
                    const_cast<double*>(box.values)[d * size + point] = values[k];
        }
    }
}
