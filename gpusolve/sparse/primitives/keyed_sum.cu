#include "sparse/primitives/keyed_sum.cuh"

template <class T, class W>
KERNEL add_by_key(Index n, Index size, Index count, const int* keys, const T* values, W* sums,
                  int* exponents, Barrier barrier) {
    const KeyedSum<T> sum = {size, count, keys, values, exponents, sums};
    sum.clear(), barrier.wait();
    sum.choose_units(), barrier.wait();
    sum.add(), barrier.wait();
    for (Index key : my_items(count)) sum.restore_unit(key);
}
