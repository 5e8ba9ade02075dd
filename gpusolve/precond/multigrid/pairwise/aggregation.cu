// One pass of aggregation in two launches. Between them the host learns the sizes, and allocates.
#include "precond/multigrid/pairwise/aggregation.cuh"

template <class V>
KERNEL_OF(BLOCK, 4)
plan_pass(Index n, Graph<V> graph, double sign, bool symmetric, Index origin, int* labels,
          Matching matching, Pass pass, Barrier barrier) {
    plan(graph, Rule{sign, symmetric, unsigned(origin)}, labels, matching, pass, barrier);
}

// The same for rows whose leaders are known, which become their labels.
template <class V>
KERNEL_OF(BLOCK, 4)
plan_by_leaders(Index n, Graph<V> graph, int* labels, Pass pass, Barrier barrier) {
    pass.clear(graph.rows);
    auto leads = [&](Index i) { return labels[i] == i; };
    const int count = number_by_leader(graph.rows, leads, pass.tables.starts, labels, barrier);
    plan_merge(graph, labels, count, pass, barrier, [](int, int) { return 0.; });
}

template <class V, class W>
KERNEL_OF(BLOCK, 4)
finish_pass(Index n, Graph<V> graph, const int* labels, Pass pass, int* indptr, int* indices,
            W* values, double* size, Trail trail, Barrier barrier) {
    finish(graph, labels, pass, Merged<W>{indptr, indices, values, size}, trail, barrier);
}
