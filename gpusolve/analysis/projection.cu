// Removes the part of x along a vector v. A null v is the vector of ones.
#include "runtime/reduction.cuh"

template <class V, class T>
KERNEL overlap(Index n, const V* v, const T* x, Sum<T, 1> result) {
    take_turn();
    T sum = 0;
    for (Index i : my_items(n)) sum += v ? times(conjugate(v[i]), x[i]) : x[i];
    result.finish(sum);
}

// x −= scale·overlap·v
template <class V, class T>
KERNEL remove_along(Index n, const V* v, double scale, const T* overlap, T* x) {
    take_turn();
    const T amount = scale * *overlap;
    for (Index i : my_items(n)) x[i] -= v ? times(v[i], amount) : amount;
}

// The same within each labelled component, where v's squared norm is `sizes`.
template <class V, class T>
KERNEL remove_pieces(Index n, Index width, const int* labels, const V* v, const double* sizes,
                     const T* overlaps, T* x) {
    admit_next();
    const unsigned item = thread_index(), i = item / unsigned(width);
    const int label = item < n ? labels[i] : -1;
    const double size = label < 0 ? 0 : sizes[label];
    follow_previous();
    if (is_zero(size)) return;
    const T amount = overlaps[label * width + (item - i * width)] / size;
    x[item] -= v ? times(v[i], amount) : amount;
}
