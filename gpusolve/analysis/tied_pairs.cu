#include "analysis/tied_pairs.py"
#include "runtime/reduction.cuh"

template <class V, class W>
KERNEL count_tied(Index n, const int* indptr, const int* indices, const V* values,
                  const W* diagonal, Sum<double, 1> result) {
    int count = 0;
    for (Index i : my_items(n)) {
        const int begin = indptr[i], end = indptr[i + 1];
        if (end - begin <= 2 || end - begin > LONGEST_TIED) continue;
        const double own = magnitude(diagonal[i]);
        for (int k = begin; k < end; ++k) {
            const int j = indices[k];
            const double link = magnitude(values[k]) * (2 / (1 - LOOSEST));
            count += j < i && link > own && link > own + magnitude(diagonal[j]);
        }
    }
    result.finish(count);
}
