#include "runtime/reduction.cuh"
#include "sparse/entries.cuh"

// Sends each index that is not negative through a map.
KERNEL compose(Index n, const int* map, int* indices) {
    for (Index k : my_items(n))
        if (indices[k] >= 0) indices[k] = map[indices[k]];
}

// The sum over aggregates of the share of their size that still lies on links between them.
template <class V>
KERNEL sum_cut_shares(Index n, Entries A, const V* values, const double* size, Sum<double, 1> result) {
    double sum = 0;
    for (Index k : my_items(n)) sum += magnitude(values[k]) / size[A.rows[k]];
    result.finish(sum);
}
