// One pass of aggregation in two launches. Between them the host learns the sizes, and allocates.
#include "precond/multigrid/pairwise/aggregation.cuh"

template <class V>
KERNEL_OF(BLOCK, 4)
plan_pass(Index n, Graph<V> graph, double sign, bool symmetric, Index origin, int* labels,
          Matching matching, Pass pass, Barrier barrier) {
    plan(graph, Rule{sign, symmetric, unsigned(origin)}, labels, matching, pass, barrier);
}

template <class V, class W>
KERNEL_OF(BLOCK, 4)
finish_pass(Index n, Graph<V> graph, const int* labels, Pass pass, int* indptr, int* indices,
            W* values, double* size, Trail trail, Barrier barrier) {
    finish(graph, labels, pass, Merged<W>{indptr, indices, values, size}, trail, barrier);
}
