#include "sparse/merge.cuh"

// Lists the items of each label. The room that unlabelled items leave in `members` is zeroed.
KERNEL group_items(Index n, Index count, const int* labels, int* indptr, int* members,
                   Tables tables, Barrier barrier) {
    const Pairs pairs = {n, n, labels, {}};
    const int found = fill_tables(pairs, count, tables, barrier);
    emit_pattern(pairs, count, tables, indptr, members, nullptr);
    for (Index k : Range{found + thread_index(), n, thread_count()}) members[k] = 0;
}
