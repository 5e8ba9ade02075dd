// A stencil's entries by row and diagonal, whether or not they stand in a table.
#pragma once
#include "precond/multigrid/grid/geometry.cuh"
#include "sparse/formats/diagonals.py"

template <class V>
struct Links {
    const V* values;
    const unsigned char* row_class;
    Index rows;

    struct Row {
        const V* first;
        Index stride;

        // Zero on a diagonal of −1. With no branch, a row's loads wait together.
        __device__ double operator[](int diagonal) const {
            const V entry = first[max(diagonal, 0) * stride];
            return diagonal < 0 ? 0 : entry;
        }
    };

    __device__ Row row(int i) const {
        return row_class ? Row{values + row_class[i], TABLE_ROWS} : Row{values + i, rows};
    }
    __device__ double at(int diagonal, int i) const { return row(i)[diagonal]; }
};
