// A centred matrix with short rows, in four bytes an entry: a bfloat16 value and a short column.
//
// A thread takes a row, a run of entries at a time. A warp's 32 rows are stored as jagged diagonals
// (Saad, SIAM J. Sci. Stat. Comput. 10, 1989): first each row's first run, then the next run of
// each row that has more, and so on. So loads are wide and coalesce, with little padding.
//
// Those rows seldom read more than 32 pages of x. Each lane holds the number of one, and a short
// column names a lane and a place in its page. Any other warp also reads its columns' upper halves.
#pragma once
#include "sparse/formats/csr.cuh"
#include "sparse/formats/packed/bfloat.cuh"
#include "sparse/formats/packed/jagged.py"

constexpr unsigned PAGE = 65536 / WARP, NO_PAGES = 65535;

template <class T>
struct alignas(RUN * sizeof(T)) Run {
    T of[RUN];
};

// Where the warp of row i begins: each row before it has room for `spare` entries more than its
// own, or, if `indptr` is null, for just so many.
__device__ inline unsigned first_place(const int* indptr, unsigned spare, unsigned i) {
    return (indptr ? indptr[i - lane()] / RUN : 0) + (i - lane()) / RUN * spare;
}

template <int AT_ONCE>
struct Jagged {
    const int* indptr;
    Index spare;
    unsigned char* lengths;  // in runs, and without the diagonal entry
    unsigned short* pages;   // one a lane; all NO_PAGES in a warp that needs `uppers`
    Run<unsigned>* entries;  // the value above the column
    Run<unsigned short>* uppers;
    const float* row_sums;

    struct Row {
        unsigned own, page, next, places[AT_ONCE];
        int left;
        float sum_of_entries;
        Run<unsigned> entries[AT_ONCE];
    };

    __device__ bool x_is_ready() const { return false; }

    template <class T>
    __device__ Row fetch(Index i, Index n) const {
        Row row;
        row.own = min(i, n - 1), row.page = pages[i], row.next = first_place(indptr, spare, i);
        row.left = i < n ? lengths[i] : 0, row.sum_of_entries = row_sums[row.own];
        next_batch(row);
        return row;
    }

    // A row that has ended gets entries of zero.
    __device__ void next_batch(Row& row) const {
#pragma unroll
        for (int s = 0; s < AT_ONCE; ++s) {
            row.places[s] = take_place(s < row.left, row.next), row.entries[s] = {};
            if (s < row.left) row.entries[s] = entries[row.places[s]];
        }
    }

    __device__ Run<unsigned> columns(const Row& row, int s) const {
        Run<unsigned> found = row.entries[s];
        if (row.page != NO_PAGES) {
#pragma unroll
            for (unsigned& each : found.of)
                each = from_lane(row.page, each / PAGE % WARP) * PAGE + each % PAGE;
            return found;
        }
        Run<unsigned short> upper = {};
        if (s < row.left) upper = uppers[row.places[s]];
#pragma unroll
        for (int k = 0; k < RUN; ++k) found.of[k] = upper.of[k] << 16 | found.of[k] & 65535;
        return found;
    }

    template <class T>
    __device__ T multiply(Row& row, Index, Index, const T* x) const {
        const T centre = x[row.own];
        T sum = 0;
#pragma unroll 1
        while (true) {
            T inputs[AT_ONCE][RUN];
#pragma unroll
            for (int s = 0; s < AT_ONCE; ++s) {
                const Run<unsigned> at = columns(row, s);
#pragma unroll
                for (int k = 0; k < RUN; ++k) inputs[s][k] = x[at.of[k]];
            }
#pragma unroll
            for (int k = 0; k < AT_ONCE * RUN; ++k) {
                const Bfloat value = row.entries[k / RUN].of[k % RUN] >> 16;
                sum += times(unpacked(value), inputs[k / RUN][k % RUN] - centre);
            }
            if (!__ballot_sync(ALL_LANES, (row.left -= AT_ONCE) > 0)) break;
            next_batch(row);
        }
        return sum + times(row.sum_of_entries, centre);
    }
};

template <int AT_ONCE>
constexpr int RESIDENT<Jagged<AT_ONCE>> = AT_ONCE == 1 ? MOST_BLOCKS : MOST_BLOCKS * 3 / 4;
