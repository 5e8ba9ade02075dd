// The form for stencils: a few diagonals, so no column indices are stored or read. With TABLED,
// few rows differ, and one byte a row picks its values from a table that stays in the L1 cache.
#pragma once
#include "sparse/csr.cuh"

constexpr int MOST_DIAGONALS = 32;
constexpr int TABLE_ROWS = 256;

// CENTRED is as in csr.cuh.
template <class V, int COUNT, bool TABLED, bool CENTRED>
struct Diagonals {
    const V* values;  // COUNT × n, or COUNT × TABLE_ROWS; zero where a row has no entry
    const unsigned char* row_class;
    const V* row_sums;
    Index offsets[MOST_DIAGONALS];

    template <class T>
    __device__ T row_product(Index i, Index n, const T* x) const {
        if (i >= n) return T(0);
        const V* row = values + (TABLED ? row_class[i] : i);
        const T centre = CENTRED ? x[i] : T(0);
        T sum = CENTRED ? times(row_sums[i], centre) : T(0);
#pragma unroll
        for (int k = 0; k < COUNT; ++k) {
            const V a = TABLED ? row[k * TABLE_ROWS] : CENTRED ? row[k * n] : load_once(row + k * n);
            // The load of x does not wait for a; a column outside the matrix wraps past n.
            const T input = x[min(unsigned(i) + unsigned(offsets[k]), unsigned(n - 1))];
            if (a != V(0)) sum += times(a, input - centre);
        }
        return sum;
    }
};
