// A walk over CSR rows for set-up work: a few lanes take a short row, their whole warp a long one,
// and their whole block a hub's.
#pragma once
#include "runtime/common.cuh"

constexpr int HUB_ROW = 8 * BLOCK;

// Adds up `value` over each `team` neighbouring lanes, a power of two.
template <class T>
__device__ T team_sum(T value, int team) {
#pragma unroll 1
    for (int distance = team / 2; distance > 0; distance /= 2)
        value = value + from_lane(value, lane() ^ distance);
    return value;
}

// The part of a row's total that every `step`-th entry makes. Four loads wait together, so the
// last entry may be added again, to a total that is then dropped.
template <class Total, class Add>
__device__ Total part_of_row(Index i, int first, int end, int step, Add add) {
    Total part = {};
#pragma unroll 1
    for (; first < end; first += 4 * step)
#pragma unroll
        for (int s = 0; s < 4; ++s) {
            Total more = part;
            add(more, i, min(first + s * step, end - 1));
            if (first + s * step < end) part = more;
        }
    return part;
}

// A row and its extent. A function's shared memory is not repeated for each of its callers.
using Hub = int[3];
__device__ inline Hub* hubs_of_block() {
    __shared__ Hub hubs[BLOCK];
    return hubs;
}

// The whole block takes, in turn, the rows for which its threads name an `end`.
template <class Total, class Add, class Finish>
__device__ void reduce_hubs(Index i, int begin, int end, Add add, Finish finish) {
    Hub* hubs = hubs_of_block();
    __shared__ int count;
    __shared__ Total parts[BLOCK / WARP];
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    const int mine = end ? atomicAdd(&count, 1) : -1;
    if (end) hubs[mine][0] = i, hubs[mine][1] = begin, hubs[mine][2] = end;
    __syncthreads();
#pragma unroll 1
    for (int h = 0, stop = count; h < stop; ++h) {
        const int *hub = hubs[h], first = hub[1] + threadIdx.x;
        Total total = team_sum(part_of_row<Total>(hub[0], first, hub[2], BLOCK, add), WARP);
        if (lane() == 0) parts[warp()] = total;
        __syncthreads();
        if (h == mine) {
            total = parts[0];
#pragma unroll 1
            for (int w = 1; w < BLOCK / WARP; ++w) total = total + parts[w];
            finish(i, total);
        }
        __syncthreads();
    }
}

// Starts each `wanted` row from Total(), calls add(total, i, k) for its entries k, then
// finish(i, total). Totals are added with +, and `add` may be called twice for an entry.
// A short row has 2^`spread` lanes.
template <class Total, class Add, class Finish, class Wanted>
__device__ void reduce_rows(Index n, const int* indptr, Add add, Finish finish, int spread,
                            Wanted wanted) {
    const int lanes = 1 << spread, place = lane() & (lanes - 1);
    bool has_hub = false;
    for (Index item : my_items_by_warp(n << spread)) {
        const Index i = item >> spread;
        const int begin = indptr[min(i, n)], stop = indptr[min(i + 1, n)];
        const bool counts = i < n && wanted(i), is_hub = counts && stop - begin >= HUB_ROW;
        const int end = counts && !is_hub ? stop : begin;
        const bool is_long = end - begin > max(WARP, 16 * lanes);
        // First all short rows at once, then each long one. One loop for both compiles faster.
        unsigned long_rows = __ballot_sync(ALL_LANES, is_long && !place);
        int row = i, first = begin + place, last = is_long ? begin : end, team = lanes,
            owner = lane();
        Total total;
#pragma unroll 1
        while (true) {
            const Total whole = team_sum(part_of_row<Total>(row, first, last, team, add), team);
            if (lane() == owner) total = whole;
            if (!long_rows) break;
            owner = first_lane(long_rows), long_rows &= long_rows - 1, team = WARP;
            row = (item - lane() + owner) >> spread;
            first = from_lane(begin, owner) + lane(), last = from_lane(end, owner);
        }
        if (counts && !is_hub && !place) finish(i, total);
        has_hub |= is_hub;
    }
    if (!__syncthreads_or(has_hub)) return;
    for (Index item : my_items(((n << spread) + BLOCK - 1) / BLOCK * BLOCK)) {
        const Index i = item >> spread;
        const int begin = indptr[min(i, n)], end = indptr[min(i + 1, n)];
        const bool is_hub = end - begin >= HUB_ROW && !place && wanted(i);
        reduce_hubs<Total>(i, begin, is_hub ? end : 0, add, finish);
        __syncthreads();
    }
}

// For all rows. Lanes share those of a dozen entries or more, or each load would touch 32 cache
// lines. Only the matrix decides that, so sums have one order on any grid.
template <class Total, class Add, class Finish>
__device__ void reduce_rows(Index n, const int* indptr, Add add, Finish finish) {
    int spread = 0;
    while (spread < 5 && (n << spread) * 12 < indptr[n]) ++spread;
    reduce_rows<Total>(n, indptr, add, finish, spread, [](Index) { return true; });
}

// Enough lanes that each has a few entries of a mean row, or fewer if threads would be idle.
__device__ inline int spread_for(Index n, Index entries) {
    int spread = 0;
    while (spread < 5 && (n << spread) * ((n << spread) * 2 > thread_count() ? 8 : 1) < entries)
        ++spread;
    return spread;
}

// The row of every entry, for code that gives each entry a thread. A warp writes its rows' entries
// in order, and each lane searches the others for the row in which its entry lies.
__device__ inline void expand_rows_into(Index n, const int* indptr, int* rows) {
    for (Index i : my_items_by_warp(n)) {
        const int begin = indptr[min(i, n)], stop = from_lane(indptr[min(i + 1, n)], WARP - 1);
#pragma unroll 4
        for (int first = from_lane(begin, 0); first < stop; first += WARP) {
            int owner = 0;
#pragma unroll
            for (int step = WARP / 2; step; step /= 2)
                if (from_lane(begin, owner + step) <= first + lane()) owner += step;
            if (first + lane() < stop) rows[first + lane()] = i - lane() + owner;
        }
    }
}
