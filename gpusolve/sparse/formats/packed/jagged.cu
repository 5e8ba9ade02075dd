#include "sparse/formats/packed/jagged.cuh"

// Calls use(place, entries) with each run of row i's entries in CSR; padding is −1. The row's last
// entry takes the place of its diagonal one. Returns the number of calls.
template <class Form, class Use>
__device__ int for_each_run(Index i, Index n, const int* indptr, const int* indices, Form form,
                            Use use) {
    const int begin = indptr[min(i, n)], stop = indptr[min(i + 1, n)];
    int diagonal = stop;
#pragma unroll 8
    for (int k = begin; k < stop; ++k) diagonal = indices[k] == i ? k : diagonal;
    const int end = stop - (diagonal < stop);
    unsigned next = first_place(form.indptr, form.spare, i);
    for (int first = begin; __ballot_sync(ALL_LANES, first < end); first += RUN) {
        const unsigned place = take_place(first < end, next);
        int entries[RUN];
#pragma unroll
        for (int s = 0, k = first; s < RUN; ++s, ++k)
            entries[s] = k >= end ? NONE : k == diagonal ? end : k;
        if (first < end) use(place, entries);
    }
    return (end - begin + RUN - 1) / RUN;
}

// Finds a page in a warp's hash table, or puts it there. Returns its lane, or −1 if none is free.
__device__ inline int lane_of_page(unsigned page, unsigned* table) {
#pragma unroll 1
    for (unsigned probe = page; probe < page + WARP && page < NO_PAGES; ++probe) {
        unsigned held = table[probe % WARP];
        if (held == NO_PAGES) held = atomicCAS(table + probe % WARP, NO_PAGES, page);
        if (held == NO_PAGES || held == page) return probe % WARP;
    }
    return NONE;
}

template <class V, class Form>
KERNEL pack_rows(Index n, const int* indptr, const int* __restrict__ indices,
                 const V* __restrict__ values, double unit, Form form) {
    __shared__ unsigned tables[BLOCK];
    for (Index i : my_items_by_warp(n)) {
        bool is_paged = true, fits = true;
        auto pack = [&](unsigned place, const int* entries) {
            Run<unsigned> columns, packed;
            Run<unsigned short> uppers;
#pragma unroll
            for (int s = 0; s < RUN; ++s) {
                const int k = entries[s] == NONE ? entries[0] : entries[s];
                columns.of[s] = indices[k], uppers.of[s] = columns.of[s] >> 16;
                packed.of[s] = unsigned(to_bfloat(unit * values[k]) * (entries[s] != NONE)) << 16;
            }
#pragma unroll
            for (int s = 0; s < RUN; ++s) {
                unsigned column = columns.of[s];
                if (is_paged && fits) {
                    const int holder = lane_of_page(column / PAGE, tables + warp() * WARP);
                    column = holder * PAGE + column % PAGE, fits = holder != NONE;
                }
                packed.of[s] |= column & 65535;
            }
            form.entries[place] = packed;
            if (!is_paged) form.uppers[place] = uppers;
        };
        tables[threadIdx.x] = NO_PAGES;
        __syncwarp();
        int length;
#pragma unroll 1
        for (;; is_paged = false, fits = true) {
            length = for_each_run(i, n, indptr, indices, form, pack);
            if (!__ballot_sync(ALL_LANES, !fits)) break;
        }
        __syncwarp();
        const unsigned page = tables[threadIdx.x];
        form.pages[i] = !is_paged ? NO_PAGES : page == NO_PAGES ? 0 : page;
        if (i < n) form.lengths[i] = length;
    }
}

// Back to CSR's values, which start as zeros.
template <class Form>
KERNEL unpack_rows(Index n, const int* indptr, const int* indices, Form form, float* values) {
    for (Index i : my_items_by_warp(n))
        for_each_run(i, n, indptr, indices, form, [&](unsigned place, const int* entries) {
            for (int s = 0; s < RUN && entries[s] != NONE; ++s)
                values[entries[s]] = unpacked(Bfloat(form.entries[place].of[s] >> 16));
        });
}
