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

    struct Row {
        V entries[COUNT], sum_of_entries;
    };

    // Reads what does not depend on x.
    template <class T>
    __device__ Row fetch(Index i, Index n) const {
        i = min(i, n - 1);
        const V* first = values + (TABLED ? row_class[i] : i);
        Row row;
#pragma unroll
        for (int k = 0; k < COUNT; ++k)
            row.entries[k] = TABLED ? first[k * TABLE_ROWS] : CENTRED ? first[k * n] : load_once(first + k * n);
        row.sum_of_entries = CENTRED ? row_sums[i] : V(0);
        return row;
    }

    template <class T>
    __device__ T multiply(const Row& row, Index i, Index n, const T* x) const {
        // No load of x waits for a value. A column outside the matrix wraps, and is clamped.
        const unsigned last = n - 1;
        const T centre = CENTRED ? x[min(unsigned(i), last)] : T(0);
        T inputs[COUNT], sum = times(row.sum_of_entries, centre);
#pragma unroll
        for (int k = 0; k < COUNT; ++k) inputs[k] = x[min(unsigned(i) + unsigned(offsets[k]), last)];
#pragma unroll
        for (int k = 0; k < COUNT; ++k) sum += times(row.entries[k], row.entries[k] != V(0) ? inputs[k] - centre : T(0));
        return sum;
    }
};
