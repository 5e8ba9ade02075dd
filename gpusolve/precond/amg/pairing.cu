// One pass of aggregation in two launches. Between them the host learns the sizes, and allocates.
#include "precond/amg/matching.cuh"
#include "sparse/keyed_sum.cuh"
#include "sparse/merge.cuh"

constexpr double CUT_UNIT = 1 << 24;  // shares add as integers, so in any order

struct Pass {
    Index* summary;  // rows, entries, whether any row may be long, and the sum of cut shares
    Tables tables;
};

template <class V>
KERNEL plan_pass(Index n, Index rows, Entries A, const V* values, const double* size, double sign,
                 bool symmetric, int* labels, Matching matching, Pass pass, Barrier barrier) {
    const int count = match_rows(rows, A, values, size, sign, symmetric, labels, matching, barrier);
    barrier.wait();
    const Pairs pairs = {rows, A.indptr[rows], labels, A};
    double cut = 0;
    const int found = fill_tables(pairs, count, pass.tables, barrier, [&](Index k) { cut += magnitude(values[k]) / size[A.rows[k]]; });
    cut = warp_reduce(cut);
    if (lane() == 0) atomicAdd(reinterpret_cast<unsigned long long*>(pass.summary + 3), (unsigned long long)(cut * CUT_UNIT));
    if (thread_index() == 0) pass.summary[0] = count, pass.summary[1] = found, pass.summary[2] = *pass.tables.any_long;
}

struct Units {
    int *of_values, *of_sizes;
};

// Sends each index that is not negative through a map.
__device__ inline void compose(Index n, int* indices, const int* map) {
    for (Index k : my_items(n))
        if (indices[k] >= 0) indices[k] = map[indices[k]];
}

// Where the level's own rows and entries have gone in the passes before; empty in the first.
struct Trail {
    Index rows, entries;
    int *labels, *places;
};

template <class V, class W>
KERNEL finish_pass(Index n, Index rows, Entries A, const V* values, const double* size, const int* labels,
                   Pass pass, Entries merged, W* merged_values, double* merged_size, int* places,
                   Trail trail, Units units, Barrier barrier) {
    const Pairs pairs = {rows, A.indptr[rows], labels, A};
    const Index count = pass.summary[0], found = pass.summary[1];
    emit_pattern(pairs, count, pass.tables, merged.indptr, merged.indices, merged.rows, places);
    // Each thread goes on with the places that it wrote itself, so no barrier is needed yet.
    run_keyed_sums(barrier, KeyedSum<V>{pairs.size, found, places, values, units.of_values, merged_values},
                   KeyedSum<double>{rows, count, labels, size, units.of_sizes, merged_size});
    compose(trail.rows, trail.labels, labels);
    compose(trail.entries, trail.places, places);
}
