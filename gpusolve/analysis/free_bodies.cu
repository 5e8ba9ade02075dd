#include "runtime/common.cuh"

// Divides `width` interleaved columns by each row's absolute sum.
KERNEL over_row_sizes(Index n, Index width, const double* diagonal, const double* others_size,
                      double* forces) {
    for (Index k : my_items(n)) {
        const double size = fabs(diagonal[k / width]) + others_size[k / width];
        if (size > 0) forces[k] /= size;
    }
}
