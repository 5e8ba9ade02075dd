#include "runtime/reduction.cuh"

// Marks the rows whose sum is not zero, and counts those that were so only `before`, if given.
KERNEL mark_supports(Index n, const double* sums, const bool* before, bool* now,
                     Sum<double, 1> result) {
    int lost = 0;
    for (Index i : my_items(n)) now[i] = !is_zero(sums[i]), lost += before && before[i] && !now[i];
    result.finish(lost);
}

// Divides `width` interleaved columns by each row's absolute sum.
KERNEL over_row_sizes(Index n, Index width, const double* diagonal, const double* others_size,
                      double* forces) {
    for (Index k : my_items(n)) {
        const double size = fabs(diagonal[k / width]) + others_size[k / width];
        if (size > 0) forces[k] /= size;
    }
}
