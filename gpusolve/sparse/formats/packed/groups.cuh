// A matrix of ones with a few entries a row, such as a restriction. A thread takes a row, which
// has fewer steps than the CSR product.
#pragma once
#include "sparse/formats/csr.cuh"

struct Groups {
    const int *indptr, *indices;

    static constexpr int AT_ONCE = 8;
    struct Row {
        int next, end, columns[AT_ONCE];
    };

    __device__ bool x_is_ready() const { return false; }

    template <class T>
    __device__ Row fetch(Index i, Index n) const {
        Row row = {indptr[min(i, n)], indptr[min(i + 1, n)]};
        next_batch(row);
        return row;
    }

    __device__ void next_batch(Row& row) const {
#pragma unroll
        for (int s = 0; s < AT_ONCE; ++s, ++row.next)
            row.columns[s] = row.next < row.end ? indices[row.next] : NONE;
    }

    template <class T>
    __device__ T multiply(Row& row, Index, Index, const T* x) const {
        for (T sum = 0;; next_batch(row)) {
            T inputs[AT_ONCE];
#pragma unroll
            for (int s = 0; s < AT_ONCE; ++s)
                inputs[s] = row.columns[s] == NONE ? T(0) : x[row.columns[s]];
#pragma unroll
            for (int s = 0; s < AT_ONCE; ++s) sum += inputs[s];
            if (row.next >= row.end) return sum;
        }
    }
};
