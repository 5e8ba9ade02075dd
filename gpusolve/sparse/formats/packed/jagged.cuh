// A centred matrix with short rows, in six bytes an entry: a column and a bfloat16 value.
//
// A thread takes a row, four entries at a time. A warp's 32 rows are stored as jagged diagonals
// (Saad, SIAM J. Sci. Stat. Comput. 10, 1989): first each row's first four entries, then the next
// four of each row that has more, and so on. So loads are wide and coalesce, with little padding.
#pragma once
#include "sparse/formats/csr.cuh"
#include "sparse/formats/packed/bfloat.cuh"

struct alignas(16) FourColumns {
    int of[4];
};
struct alignas(8) FourValues {
    Bfloat of[4];
};

// Where the warp of row i begins: each row before it has room for `spare` entries more than its
// own, or, if `indptr` is null, for just so many.
__device__ inline unsigned first_place(const int* indptr, unsigned spare, unsigned i) {
    return (indptr ? indptr[i - lane()] / 4 : 0) + (i - lane()) / 4 * spare;
}

// Gives the lanes that `need` one the next places from `next`, in their order.
__device__ inline unsigned take_place(bool need, unsigned& next) {
    const unsigned lanes = __ballot_sync(ALL_LANES, need);
    const unsigned place = next + __popc(lanes & ((1u << lane()) - 1));
    next += __popc(lanes);
    return place;
}

template <int AT_ONCE>
struct Jagged {
    const int* indptr;
    Index spare;
    unsigned char* lengths;  // in fours, and without the diagonal entry
    FourColumns* columns;
    FourValues* values;
    const float* row_sums;

    struct Row {
        unsigned own, next;
        int left;
        float sum_of_entries;
        FourColumns columns[AT_ONCE];
        FourValues values[AT_ONCE];
    };

    __device__ bool x_is_ready() const { return false; }

    template <class T>
    __device__ Row fetch(Index i, Index n) const {
        Row row;
        row.own = min(i, n - 1), row.next = first_place(indptr, spare, i);
        row.left = i < n ? lengths[i] : 0, row.sum_of_entries = row_sums[row.own];
        next_batch(row);
        return row;
    }

    // A row that has ended gets entries of zero.
    __device__ void next_batch(Row& row) const {
#pragma unroll
        for (int s = 0; s < AT_ONCE; ++s) {
            const unsigned place = take_place(s < row.left, row.next);
            row.columns[s] = {}, row.values[s] = {};
            if (s < row.left) row.columns[s] = columns[place], row.values[s] = values[place];
        }
        row.left -= AT_ONCE;
    }

    template <class T>
    __device__ T multiply(Row& row, Index, Index, const T* x) const {
        const T centre = x[row.own];
        T sum = 0;
#pragma unroll 1
        while (true) {
            T inputs[4 * AT_ONCE];
#pragma unroll
            for (int k = 0; k < 4 * AT_ONCE; ++k) inputs[k] = x[row.columns[k / 4].of[k % 4]];
#pragma unroll
            for (int k = 0; k < 4 * AT_ONCE; ++k)
                sum += times(unpacked(row.values[k / 4].of[k % 4]), inputs[k] - centre);
            if (!__ballot_sync(ALL_LANES, row.left > 0)) break;
            next_batch(row);
        }
        return sum + times(row.sum_of_entries, centre);
    }
};

template <int AT_ONCE>
constexpr int RESIDENT<Jagged<AT_ONCE>> = AT_ONCE == 1 ? MOST_BLOCKS : MOST_BLOCKS * 3 / 4;
