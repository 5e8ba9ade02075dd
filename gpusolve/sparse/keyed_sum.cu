// Sums of values by key that give the same bits in whatever order the threads arrive: the values
// become integers, in a unit that the largest one of their key sets, and integers add exactly.
#include "runtime/common.cuh"

// The exponent field of the larger part of x, which is below 2^(field − 1022).
template <class T>
__device__ int exponent_field(T x) { return __double_as_longlong(fmax(fabs(1. * real(x)), fabs(1. * imag(x)))) >> 52; }

template <class T>
KERNEL find_exponents(Index n, const int* keys, const T* values, int* exponents) {
    for (Index k : my_items(n))
        if (keys[k] >= 0) atomicMax(exponents + keys[k], exponent_field(values[k]));
}

// `bits` is the length that leaves room for n terms.
template <class T>
KERNEL add_integers(Index n, const int* keys, const T* values, const int* exponents, Index bits,
                    unsigned long long* sums) {
    constexpr int PARTS = sizeof(T) / sizeof(Real<T>);
    for (Index k : my_items(n)) {
        const Index key = keys[k];
        if (key < 0) continue;
        const double parts[] = {real(values[k]), imag(values[k])};
        const int shift = bits + 1022 - exponents[key];
        for (int part = 0; part < PARTS; ++part)
            if (parts[part] != 0) atomicAdd(sums + key * PARTS + part, (unsigned long long)llrint(ldexp(parts[part], shift)));
    }
}

// Turns the integers into doubles in place.
KERNEL restore_units(Index n, Index parts, const int* exponents, Index bits, unsigned long long* sums) {
    for (Index k : my_items(n))
        sums[k] = __double_as_longlong(ldexp(double(Index(sums[k])), int(exponents[k >> (parts - 1)] - 1022 - bits)));
}
