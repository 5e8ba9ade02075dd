// Sums of values by key that give the same bits in whatever order the threads arrive: the values
// become integers, in a unit that the largest one of their key sets, and integers add exactly.
// The phases are clear, choose_units, add and restore_unit.
#pragma once
#include "runtime/cuda/phases.cuh"

template <class T>
struct KeyedSum {
    Index size, count;  // of the values, and of the sums
    const int* keys;    // a negative one skips its value
    const T* values;
    int* exponents;
    Wide<T>* sums;  // holds the integers until the last phase

    static constexpr int PARTS = sizeof(T) / sizeof(Real<T>);
    __device__ unsigned long long* integers() const {
        return reinterpret_cast<unsigned long long*>(sums);
    }

    // A value with exponent field e is below 2^(e − 1022). `size` of them must fit 62 bits.
    __device__ int shift(Index key) const {
        return 62 - (32 - __clz(size)) + 1022 - exponents[key];
    }

    __device__ void clear() const {
        fill_zeros(count * PARTS, integers()), fill_zeros(count, exponents);
    }

    // Makes the unit of a key large enough for one of its values.
    __device__ void admit(int key, T value) const {
        const Index parts[] = {__double_as_longlong(real(value)),
                               __double_as_longlong(imag(value))};
        if (key >= 0)
            atomicMax(exponents + key, int(max(parts[0] >> 52 & 2047, parts[1] >> 52 & 2047)));
    }

    __device__ void choose_units() const {
        for (Index k : my_items(size)) admit(keys[k], values[k]);
    }

    __device__ void add() const {
        in_batches(size, [&](const int* items, const bool* counts) {
            int key[BATCH], shifts[BATCH];
            T value[BATCH];
#pragma unroll
            for (int s = 0; s < BATCH; ++s) {
                key[s] = counts[s] ? keys[items[s]] : -1, value[s] = values[items[s]];
                shifts[s] = key[s] < 0 ? 0 : shift(key[s]);
            }
#pragma unroll
            for (int s = 0; s < BATCH; ++s) {
                const double parts[] = {real(value[s]), imag(value[s])};
                for (int part = 0; key[s] >= 0 && part < PARTS; ++part)
                    atomicAdd(integers() + Index(key[s]) * PARTS + part,
                              (unsigned long long)llrint(ldexp(parts[part], shifts[s])));
            }
        });
    }

    __device__ void restore_unit(Index key) const {
        for (Index k = key * PARTS; k < (key + 1) * PARTS; ++k)
            integers()[k] = __double_as_longlong(ldexp(double(Index(integers()[k])), -shift(key)));
    }
};
