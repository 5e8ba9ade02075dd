// One pass of aggregation in two launches. Between them the host learns the sizes, and allocates.
#include "precond/amg/matching.cuh"
#include "sparse/keyed_sum.cuh"
#include "sparse/merge.cuh"
#include "sparse/rows.cuh"

constexpr double CUT_UNIT = 1 << 24;  // shares add as integers, so in any order

struct Pass {
    Index* summary;  // rows, entries, whether any row may be long, the sum of cut shares, and
                     // whether any row is left out
    Tables tables;
};

// A.rows is only room: this fills it.
template <class V>
KERNEL plan_pass(Index n, Index rows, Entries A, const V* values, const double* size, double sign,
                 bool symmetric, Index origin, int* labels, Matching matching, Pass pass,
                 Barrier barrier) {
    reduce_rows<int>(
        rows, A.indptr, [&](int&, Index i, Index k) { A.rows[k] = i; }, [](Index, int) {});
    barrier.wait();
    const int count =
        match_rows(rows, A, values, size, sign, symmetric, origin, labels, matching, barrier);
    barrier.wait();
    for (Index i : my_items(rows))
        if (labels[i] < 0) pass.summary[4] = 1;
    const Pairs pairs = {rows, A.indptr[rows], labels, A};
    double cut = 0;
    const int found = fill_tables(pairs, count, pass.tables, barrier,
                                  [&](Index k) { cut += magnitude(values[k]) / size[A.rows[k]]; });
    cut = warp_reduce(cut);
    if (lane() == 0)
        atomicAdd(reinterpret_cast<unsigned long long*>(pass.summary + 3),
                  (unsigned long long)(cut * CUT_UNIT));
    if (thread_index() == 0)
        pass.summary[0] = count, pass.summary[1] = found, pass.summary[2] = *pass.tables.any_long;
}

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

// Set-up's peak of memory is here, so arrays are used twice: A.rows becomes the place of each
// entry in the merged graph, and the tables then hold the sums' units.
template <class V, class W>
KERNEL finish_pass(Index n, Index rows, Entries A, const V* values, const double* size,
                   const int* labels, Pass pass, int* indptr, int* indices, W* merged_values,
                   double* merged_size, Trail trail, Barrier barrier) {
    const Pairs pairs = {rows, A.indptr[rows], labels, A};
    const Index count = pass.summary[0], found = pass.summary[1];
    int *places = A.rows, *value_units = pass.tables.slots, *size_units = pass.tables.sizes;
    emit_pattern(pairs, count, pass.tables, indptr, indices, places);
    barrier.wait();
    for (Index k : my_items(found)) value_units[k] = 0;
    for (Index row : my_items(count)) size_units[row] = 0;
    compose(trail.rows, trail.labels, labels);
    compose(trail.entries, trail.places, places);
    barrier.wait();
    run_keyed_sums(barrier,
                   KeyedSum<V>{pairs.size, found, places, values, value_units, merged_values},
                   KeyedSum<double>{rows, count, labels, size, size_units, merged_size});
}
