// One pass of aggregation. `plan` finds the sizes of the merged graph, and `finish` writes it.
#pragma once
#include "precond/multigrid/pairwise/aggregation.py"
#include "precond/multigrid/pairwise/matching.cuh"
#include "sparse/primitives/grouping.cuh"
#include "sparse/primitives/keyed_sum.cuh"
#include "sparse/rows.cuh"

struct Summary {
    Index rows, entries;     // of the merged graph
    Index any_long;          // whether any of its rows may be long
    unsigned long long cut;  // the sum of cut shares
    Index drops_rows;
};

// The memory of a pass, which starts as zeros.
struct Pass {
    Summary* summary;
    Tables tables;
};

// For rows with these `count` labels. Calls visit(k, counts) for each entry.
template <class Visit = Ignore>
__device__ void plan_merge(Index rows, Entries A, const int* labels, int count, Pass pass,
                           Barrier barrier, Visit visit = {}) {
    for (Index i : my_items(rows))
        if (labels[i] < 0) pass.summary->drops_rows = 1;
    const Crossings pairs = {{rows, A.indptr[rows], labels}, A};
    const int found = fill_tables(pairs, count, pass.tables, barrier, visit);
    if (thread_index() == 0) {
        pass.summary->rows = count, pass.summary->entries = found;
        pass.summary->any_long = *pass.tables.any_long;
    }
}

// graph.A.rows is only room: this fills it.
template <class V>
__device__ void plan(Graph<V> graph, Rule rule, int* labels, Matching matching, Pass pass,
                     Barrier barrier) {
    const Entries A = graph.A;
    const int count = match_rows(graph, rule, labels, matching, barrier);
    double cut = 0;
    plan_merge(graph.rows, A, labels, count, pass, barrier, [&](int k, bool counts) {
        const double share = magnitude(graph.values[k]) * matching.inverse_size[A.rows[k]];
        cut += counts ? share : 0;
    });
    add_over_grid((unsigned long long)(cut * CUT_UNIT), &pass.summary->cut);
}

// Sends each index that is not negative through a map.
__device__ inline void compose(Index n, int* indices, const int* map) {
    in_batches(n, [&](const int* items, const bool* counts) {
        int mapped[BATCH];
#pragma unroll
        for (int s = 0; s < BATCH; ++s) {
            const int index = counts[s] ? indices[items[s]] : -1;
            mapped[s] = index < 0 ? -1 : map[index];
        }
#pragma unroll
        for (int s = 0; s < BATCH; ++s)
            if (counts[s]) indices[items[s]] = mapped[s];
    });
}

// Where the level's own rows and entries have gone in the passes before; empty in the first.
struct Trail {
    Index rows, entries;
    int *labels, *places;
};

template <class W>
struct Merged {
    int *indptr, *indices;
    W* values;
    double* size;
};

// Set-up's peak of memory is here, so arrays are used twice: graph.A.rows becomes the place of
// each entry in the merged graph, and that graph's indices first hold the sums' units.
template <class V>
__device__ void finish(Graph<V> graph, const int* labels, Pass pass, Merged<Wide<V>> merged,
                       Trail trail, Barrier barrier) {
    const Crossings pairs = {{graph.rows, graph.A.indptr[graph.rows], labels}, graph.A};
    const Index count = pass.summary->rows, found = pass.summary->entries;
    int* places = graph.A.rows;
    const KeyedSum<V> links = {pairs.size,   found,          places,
                               graph.values, merged.indices, merged.values};
    const KeyedSum<double> sizes = {graph.rows,        count,      labels, graph.size,
                                    pass.tables.sizes, merged.size};
    links.clear(), sizes.clear(), compose(trail.rows, trail.labels, labels);
    barrier.wait();
    find_places(pairs, pass.tables,
                [&](int k, int place) { links.admit(places[k] = place, graph.values[k]); });
    sizes.choose_units();
    barrier.wait();
    links.add(), sizes.add(), compose(trail.entries, trail.places, places);
    barrier.wait();
    for (Index row : my_items(count)) sizes.restore_unit(row);
    emit_pattern(count, pass.tables, merged.indptr, merged.indices,
                 [&](int place) { links.restore_unit(place); });
}
