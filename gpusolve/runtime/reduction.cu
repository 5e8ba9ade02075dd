#include "runtime/reduction.cuh"

template <class T>
KERNEL collect_sum(Index n, T* totals) {
    take_turn();
    T total[1];
    LateSum<T, 1>{totals}.collect(total);
}
