// Coarsens a small level again and again in one launch. It follows pairwise/coarsener.py.
#include "precond/multigrid/laplacian.cuh"
#include "precond/multigrid/pairwise/aggregation.cuh"

// All of it is long enough for the first level, and so for any other.
template <class W>
struct Scratch {
    int* report;  // the number of new levels; then rows, entries, any_long and drops_rows of each
    Matching matching;
    Pass pass;
    int *labels, *places;
    W* kept_sums;
    Merged<W> between[2];
};

// Hands out the next part of an array. All threads take the same parts.
template <class T>
__device__ T* take(T*& next, Index count) {
    next += count;
    return next - count;
}

// This and the next are not inlined, since the time to compile grows faster than a function does.
template <class W>
__device__ __noinline__ void begin_level(Index rows, Laplacian<W> fine, const double* marks,
                                         double* size) {
    find_sizes(rows, fine, nullptr, marks, size);
}

// Lists each aggregate's members, and adds up their row sums. `kept` is null if all rows have one.
template <class W>
__device__ __noinline__ bool end_level(Index rows, int count, Laplacian<W> fine, const int* labels,
                                       Tables tables, W* kept, int* starts, int* members,
                                       W* coarse_sums, Barrier barrier) {
    if (kept) find_kept_sums(rows, fine, labels, kept);
    tables.clear(rows);
    barrier.wait();
    group_by_label(rows, count, labels, tables, starts, members, barrier);
    const bool any_long = *tables.any_long;
    barrier.wait();
    const W* sums = kept ? kept : fine.row_sums;
    reduce_rows<W>(
        count, starts, [&](W& sum, Index, Index k) { sum += sums[members[k]]; },
        [&](Index i, W sum) { coarse_sums[i] = sum; });
    return any_long;
}

template <class W>
KERNEL coarsen_levels(Index n, Index rows, const int* indptr, const int* indices, const W* values,
                      const W* row_sums, const double* marks, double sign, bool symmetric,
                      Index depth, Index most_levels, Index small_enough, Index room, int* integers,
                      W* numbers, Scratch<W> scratch, Barrier barrier) {
    const int* const end = integers + room;
    const Pass pass = scratch.pass;
    Laplacian<W> fine = {indptr, indices, values, row_sums};
    for (int level = 0; level < most_levels && rows > small_enough; ++level) {
        const Index entries = fine.indptr[rows];
        if (integers + 4 * rows + 2 * entries + 2 > end) return;  // the host will call again
        const Trail trail = {rows, entries, take(integers, rows), take(integers, entries)};
        Graph<W> graph = {
            rows, {fine.indptr, fine.indices, trail.places}, fine.values, scratch.between[0].size};
        begin_level(rows, fine, marks, scratch.between[0].size);
        barrier.wait();

        Summary found;
        bool any_long = false, drops_rows = false, is_last = false;
        for (int passes = 1; !is_last; ++passes) {
            int* labels = passes == 1 ? trail.labels : scratch.labels;
            plan(graph, Rule{sign, symmetric, 0}, labels, scratch.matching, pass, barrier);
            barrier.wait();
            found = *pass.summary;
            any_long |= found.any_long, drops_rows |= found.drops_rows;
            const bool is_enough =
                passes == 2 && found.cut / CUT_UNIT / graph.rows < THIRD_PASS_ABOVE;
            const bool is_nearly_dense =
                depth + level > 0 && found.rows <= NEARLY_DENSE * small_enough;
            is_last = passes == 3 || found.rows <= small_enough || (is_enough && !is_nearly_dense);
            if (is_last && (found.rows == 0 || found.rows > fmax(STALLED * rows, small_enough)))
                return;
            Merged<W> merged = passes % 2 ? scratch.between[1] : scratch.between[0];
            if (is_last) {
                merged.indptr = take(integers, found.rows + 1);
                merged.indices = take(integers, found.entries);
                merged.values = take(numbers, found.entries);
            }
            finish(graph, labels, pass, merged, passes == 1 ? Trail{} : trail, barrier);
            barrier.wait();
            graph = {found.rows,
                     {merged.indptr, merged.indices, scratch.places},
                     merged.values,
                     merged.size};
        }

        int *starts = take(integers, graph.rows + 1), *members = take(integers, rows);
        W* coarse_sums = take(numbers, graph.rows);
        W* kept = drops_rows ? scratch.kept_sums : nullptr;
        any_long |= end_level(rows, graph.rows, fine, trail.labels, pass.tables, kept, starts,
                              members, coarse_sums, barrier);
        if (thread_index() == 0) {
            int* report = scratch.report + 1 + 4 * level;
            report[0] = found.rows, report[1] = found.entries;
            report[2] = any_long, report[3] = drops_rows, *scratch.report = level + 1;
        }
        barrier.wait();
        marks = graph.size, rows = graph.rows;
        fine = {graph.A.indptr, graph.A.indices, graph.values, coarse_sums};
    }
}
