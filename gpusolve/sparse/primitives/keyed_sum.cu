#include "sparse/primitives/keyed_sum.cuh"

template <class T, class W>
KERNEL add_by_key(Index n, Index size, Index count, const int* keys, const T* values, W* sums,
                  Exponents exponents, Barrier barrier) {
    const KeyedSum<T> sum = {size, count, keys, values, exponents.of, sums};
    sum.clear(), sum.choose_units();
    run_keyed_sums(barrier, sum);
}
