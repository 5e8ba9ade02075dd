// A Hermitian stencil that is read from its upper diagonals alone. An entry below the main one is
// the mirror image of one that an earlier row has just read, so it comes from the cache.
#pragma once
#include "sparse/formats/diagonals.cuh"
#include "sparse/formats/packed/bfloat.cuh"

// It has ABOVE diagonals above the main one. CENTRED is as in csr.cuh.
template <class Stored, int ABOVE, bool CENTRED>
struct Mirrored {
    using V = decltype(unpacked(Stored()));
    const Stored* upper;  // those diagonals, after the main one unless it is CENTRED
    const V* row_sums;
    Index offsets[ABOVE];

    struct Row {
        Stored above[ABOVE], below[ABOVE];
        V own;  // the diagonal entry, or the row's sum
    };

    __device__ bool x_is_ready() const { return false; }
    __device__ Stored entry(unsigned k) const { return CENTRED ? upper[k] : load_once(upper + k); }

    template <class T>
    __device__ Row fetch(Index item, Index rows) const {
        const unsigned n = rows, i = min(unsigned(item), n - 1);
        Row row;
#pragma unroll
        for (int k = 0; k < ABOVE; ++k) {
            const unsigned offset = offsets[k], place = (k + !CENTRED) * n + i;
            row.above[k] = entry(place), row.below[k] = Stored(0);
            if (i >= offset) row.below[k] = entry(place - offset);
        }
        row.own = CENTRED ? row_sums[i] : unpacked(entry(i));
        return row;
    }

    // A column outside the matrix is clamped, and has an entry of zero.
    template <class T>
    __device__ T multiply(const Row& row, Index item, Index n, const T* x,
                          unsigned step = 1) const {
        const unsigned last = n - 1, i = min(unsigned(item), last);
        const T centre = x[i * step];
        T ahead[ABOVE], behind[ABOVE], sum = 0;
#pragma unroll
        for (int k = 0; k < ABOVE; ++k) {
            const unsigned offset = offsets[k];
            ahead[k] = x[min(i + offset, last) * step], behind[k] = x[min(i - offset, last) * step];
        }
#pragma unroll
        for (int k = 0; k < ABOVE; ++k) {
            if (CENTRED) ahead[k] -= centre, behind[k] -= centre;
            sum += times(unpacked(row.above[k]), ahead[k]);
            sum += times(conjugate(unpacked(row.below[k])), behind[k]);
        }
        return sum + times(row.own, centre);
    }
};

// For columns.cuh.
template <class Stored, int ABOVE, bool CENTRED, class T>
__device__ T row_times(const Mirrored<Stored, ABOVE, CENTRED>& A, unsigned i, unsigned rows,
                       const T* x, unsigned width, unsigned column) {
    return A.multiply(A.template fetch<T>(i, rows), i, rows, x + column, width);
}

// As many blocks as leave a register for each number that a row loads.
__device__ constexpr int blocks_for(int bytes) {
    return bytes <= 16    ? MOST_BLOCKS * 3 / 4
           : bytes <= 32  ? 4
           : bytes <= 64  ? 3
           : bytes <= 128 ? 2
                          : 1;
}
template <class Stored, int ABOVE, bool CENTRED>
constexpr int RESIDENT<Mirrored<Stored, ABOVE, CENTRED>> =
    blocks_for(ABOVE * sizeof(unpacked(Stored())));
