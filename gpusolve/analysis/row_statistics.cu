#include "analysis/rounding.py"
#include "analysis/row_statistics.py"
#include "runtime/reduction.cuh"
#include "sparse/rows.cuh"

template <class W>
struct RowTotals {
    W diagonal, others;
    double others_size, earlier_size;  // sums of |a| off the diagonal, and left of it
    __device__ RowTotals operator+(RowTotals b) const {
        return {diagonal + b.diagonal, others + b.others, others_size + b.others_size,
                earlier_size + b.earlier_size};
    }
};

// The results, in order, are the fields of `Facts` in row_statistics.py, which explains
// `elsewhere`.
template <class V, class W>
KERNEL measure_rows(Index n, const int* indptr, const int* indices, const V* values, double epsilon,
                    double entries, double scattered, double piled_up, double decimals,
                    const W* elsewhere, W* diagonal, double* others_size, W* row_sums,
                    Max<double, 14> result) {
    unsigned flags = 0;
    double largest = 0, smallest = 0, coupling = 0, longest = 0;
    reduce_rows<RowTotals<W>>(
        n, indptr,
        [&](RowTotals<W>& row, Index i, Index k) {
            const W a = widen(values[k]);
            const int j = indices[k];
            if (j == i)
                row.diagonal += a;
            else
                row.others += a, row.others_size += magnitude(a);
            if (j < i) row.earlier_size += magnitude(a);
        },
        [&](Index i, RowTotals<W> row) {
            double length = indptr[i + 1] - indptr[i];
            if (const W* more = elsewhere ? elsewhere + 3 * i : nullptr)
                row.others += more[0], row.others_size += real(more[1]), length += real(more[2]);
            const W sum = row.diagonal + row.others;
            const double d = magnitude(row.diagonal), gap = magnitude(sum);
            const double whole = d + row.others_size, root = sqrt(length);
            const double excess = fmax(length - LONG_SUM, 0.);
            const double share = entries + scattered * root + piled_up * excess;
            const bool balanced = gap <= share * whole + fmin(decimals * length, NEAR_ZERO * whole);
            diagonal[i] = row.diagonal, others_size[i] = row.others_size;
            row_sums[i] = balanced ? W(0) : sum;

            const double own = real(row.diagonal);
            const bool is_noise = balanced && gap > DOUBLE * (2 + root + excess / 2) * whole;
            flags |= (own > 0) << POSITIVE | (own < 0) << NEGATIVE | (d == 0) << ZERO |
                     (fabs(imag(row.diagonal)) > 64 * epsilon * d) << COMPLEX |
                     (d == 0 && row.others_size > 0) << MISSING |
                     (balanced && row.earlier_size == 0) << FLOATING |
                     (d > PENALTY * row.others_size) << PENALISED |
                     is_noise << ((real(sum) > 0) == (own > 0) ? SURPLUS : DEFICIT) |
                     (!balanced && gap <= (NEAR_ZERO + SINGLE * excess) * whole) << SMALL_SUM;
            largest = fmax(largest, d);
            if (smallest == 0 || (d > 0 && d < smallest)) smallest = d;
            coupling = fmax(coupling, d > 0 ? row.others_size / d : 1);
            longest = fmax(longest, length);
        });
    double facts[14];
#pragma unroll
    for (int k = 0; k < FLAGS; ++k) facts[k] = flags >> k & 1;
    facts[FLAGS] = largest, facts[FLAGS + 1] = smallest > 0 ? 1 / smallest : 0;
    facts[FLAGS + 2] = coupling, facts[FLAGS + 3] = longest;
    result.finish(facts);
}

// scale / diagonal. A row with no diagonal counts with its other entries, or else as `scale`.
template <class W>
KERNEL invert_diagonal(Index n, const W* diagonal, const double* others_size, double scale,
                       W* inverse) {
    for (Index i : my_items(n)) {
        const W d =
            diagonal[i] != W(0) ? diagonal[i] : W(others_size[i] > 0 ? others_size[i] : scale);
        inverse[i] = W(scale) / d;
    }
}

template <class W>
KERNEL mark_penalty_rows(Index n, const W* diagonal, const double* others_size, bool* marks) {
    for (Index i : my_items(n)) marks[i] = magnitude(diagonal[i]) / PENALTY > others_size[i];
}

template <class W>
KERNEL count_coupled(Index n, const W* diagonal, const double* others_size, double coupling,
                     Sum<double, 1> result) {
    int count = 0;
    for (Index i : my_items(n)) count += others_size[i] > coupling * magnitude(diagonal[i]);
    result.finish(count);
}
