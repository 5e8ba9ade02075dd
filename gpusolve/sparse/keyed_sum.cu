// Sums of values by key that give the same bits in whatever order the threads arrive: the values
// become integers, in a unit that the largest one of their key sets, and integers add exactly.
#include "runtime/phases.cuh"

// The exponent field of the larger part of x, which is below 2^(field − 1022).
template <class T>
__device__ int exponent_field(T x) { return __double_as_longlong(fmax(fabs(1. * real(x)), fabs(1. * imag(x)))) >> 52; }

struct Exponents {
    int* of;
};

// `bits` is the length of an integer that leaves room for `size` terms. `sums` holds the integers
// until the last phase.
template <class T, class W>
KERNEL add_by_key(Index n, Index size, Index count, const int* keys, const T* values, Index bits, W* sums,
                  Exponents exponents, Barrier barrier) {
    constexpr int PARTS = sizeof(W) / sizeof(double);
    auto* integers = reinterpret_cast<unsigned long long*>(sums);
    for (Index k : my_items(count * PARTS)) integers[k] = 0;
    for (Index k : my_items(size))
        if (keys[k] >= 0) atomicMax(exponents.of + keys[k], exponent_field(values[k]));
    barrier.wait();
    for (Index k : my_items(size)) {
        const Index key = keys[k];
        if (key < 0) continue;
        const double parts[] = {real(values[k]), imag(values[k])};
        const int shift = bits + 1022 - exponents.of[key];
        for (int part = 0; part < PARTS; ++part)
            atomicAdd(integers + key * PARTS + part, (unsigned long long)llrint(ldexp(parts[part], shift)));
    }
    barrier.wait();
    for (Index k : my_items(count * PARTS))
        integers[k] = __double_as_longlong(ldexp(double(Index(integers[k])), int(exponents.of[k / PARTS] - 1022 - bits)));
}
