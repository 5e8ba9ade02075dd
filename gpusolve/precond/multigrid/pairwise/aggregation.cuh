// One pass of aggregation. `plan` finds the sizes of the merged graph, and `finish` writes it.
#pragma once
#include "precond/multigrid/pairwise/aggregation.py"
#include "precond/multigrid/pairwise/contraction.cuh"
#include "precond/multigrid/pairwise/matching.cuh"
#include "sparse/primitives/grouping.cuh"
#include "sparse/primitives/keyed_sum.cuh"
#include "sparse/rows.cuh"

struct Summary {
    Index rows, entries;     // of the merged graph
    Index any_long;          // whether any of its rows may be long
    unsigned long long cut;  // the sum of cut shares
    Index drops_rows, is_hashed;
};

// The memory of a pass. Aggregates that all fit a tile are contracted by contraction.cuh, whose
// lists borrow the tables' slots. Otherwise the tables group the entries.
struct Pass {
    Summary* summary;
    Tables tables;

    __device__ MemberLists lists(Index rows) const { return {tables.slots, tables.slots + rows}; }

    __device__ void clear(Index rows) const {
        if (thread_index() == 0) *summary = {};
        tables.clear(rows), fill_zeros(rows, lists(rows).first);
    }
};

// For rows with these `count` labels. weigh(k, row) is an entry's cut share. graph.A.rows is only
// room, for what `finish` must know of each entry.
template <class V, class Weigh>
__device__ void plan_merge(Graph<V> graph, const int* labels, int count, Pass pass, Barrier barrier,
                           Weigh weigh) {
    const Index rows = graph.rows;
    const Entries A = graph.A;
    const Tables tables = pass.tables;
    Summary& summary = *pass.summary;
    for (Index i : my_items(rows)) {
        const int label = labels[i], length = A.indptr[i + 1] - A.indptr[i];
        if (label >= 0) pass.lists(rows).add(label, i);
        if (label < 0) summary.drops_rows = 1;
        const int table = label < 0 ? length : tables.widen(label, length);
        // A table is over a quarter larger than its entries, and a tile also holds their END.
        if (table > TILE<V> + TILE<V> / 4) summary.is_hashed = 1;
    }
    barrier.wait();
    const Crossings pairs = {{rows, A.indptr[rows], labels}, A};
    double cut = 0;
    int found;
    if (summary.is_hashed) {
        expand_rows_into(rows, A.indptr, A.rows);
        found = fill_tables(pairs, count, tables, barrier, [&](int k, bool counts) {
            const double share = weigh(k, pairs.graph.rows[k]);
            cut += counts ? share : 0;
        });
    } else {
        for (Index i : my_items(summary.drops_rows ? rows : 0))
            for (int k = A.indptr[i]; labels[i] < 0 && k < A.indptr[i + 1]; ++k) A.rows[k] = NONE;
        cut = link_chains<V>(pairs, count, pass.lists(rows), A.rows, tables.starts, weigh);
        barrier.wait();
        scan(count, [&](Index row) { return tables.starts[row]; }, tables.starts, barrier);
        found = tables.starts[count];
    }
    add_over_grid((unsigned long long)(cut * CUT_UNIT), &summary.cut);
    if (thread_index() == 0)
        summary.rows = count, summary.entries = found, summary.any_long = *tables.any_long;
}

template <class V>
__device__ void plan(Graph<V> graph, Rule rule, int* labels, Matching matching, Pass pass,
                     Barrier barrier) {
    pass.clear(graph.rows);
    const int count = match_rows(graph, rule, labels, matching, barrier);
    plan_merge(graph, labels, count, pass, barrier,
               [&](int k, int i) { return magnitude(graph.values[k]) * matching.inverse_size[i]; });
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

template <class V>
__device__ void merge_by_tiles(Graph<V> graph, Crossings pairs, Pass pass, Merged<Wide<V>> merged) {
    const Index count = pass.summary->rows;
    const MemberLists lists = pass.lists(graph.rows);
    const int* starts = pass.tables.starts;
    for (Index row : my_items(count + 1)) merged.indptr[row] = starts[row];
    in_step(count, [&](Index row) {
        double size = 0;
        lists.each(row, [&](int i) { size += graph.size[i]; });
        merged.size[row] = size;
    });
    add_chains(pairs, count, lists, graph.values, starts, graph.A.rows, merged.indices,
               merged.values);
}

// The merged graph's indices first hold the sums' units.
template <class V>
__device__ void merge_by_tables(Graph<V> graph, Crossings pairs, Pass pass, Merged<Wide<V>> merged,
                                Barrier barrier) {
    const Index count = pass.summary->rows, found = pass.summary->entries;
    int* places = graph.A.rows;
    const KeyedSum<V> links = {pairs.size,   found,          places,
                               graph.values, merged.indices, merged.values};
    const KeyedSum<double> sizes = {graph.rows,        count,      pairs.labels, graph.size,
                                    pass.tables.sizes, merged.size};
    links.clear(), sizes.clear();
    barrier.wait();
    find_places(pairs, pass.tables,
                [&](int k, int place) { links.admit(places[k] = place, graph.values[k]); });
    sizes.choose_units();
    barrier.wait();
    links.add(), sizes.add();
    barrier.wait();
    for (Index row : my_items(count)) sizes.restore_unit(row);
    emit_pattern(count, pass.tables, merged.indptr, merged.indices,
                 [&](int place) { links.restore_unit(place); });
}

// Set-up's peak of memory is here, so graph.A.rows is used again: it becomes the place of each
// entry in the merged graph.
template <class V>
__device__ void finish(Graph<V> graph, const int* labels, Pass pass, Merged<Wide<V>> merged,
                       Trail trail, Barrier barrier) {
    const Crossings pairs = {{graph.rows, graph.A.indptr[graph.rows], labels}, graph.A};
    compose(trail.rows, trail.labels, labels);
    if (pass.summary->is_hashed) {
        merge_by_tables(graph, pairs, pass, merged, barrier);
    } else {
        merge_by_tiles(graph, pairs, pass, merged);
        if (trail.entries) barrier.wait();
    }
    compose(trail.entries, trail.places, graph.A.rows);
}
