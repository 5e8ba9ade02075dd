// Builds a CSR pattern from (row, column) pairs that come in any order and may repeat.
//
// Each row gets a small hash table, with Shun and Blelloch's deterministic linear probing (SPAA
// 2014): a column that meets a smaller one takes its slot and carries it onwards, so the tables end
// up the same in whatever order the threads arrive. The occupied slots, counted from the start, are
// then the pattern's entries. One thread handles one pair, so a long row needs no special case.
#pragma once
#include "sparse/entries.cuh"
#include "sparse/formats/csr.cuh"
#include "sparse/primitives/scan.cuh"

// Pair k is item k's label, and k. `get` fetches it without a branch, and says whether it counts.
struct Members {
    Index items, size;  // labelled items, and pairs
    const int* labels;

    __device__ bool get(int k, bool counts, int& row, int& column) const {
        return row = labels[k], column = k, counts & row >= 0;
    }
};

// Pair k is the labels of entry k's ends. The row of an entry that does not count is not used.
struct Crossings : Members {
    Entries graph;

    __device__ bool get(int k, bool counts, int& row, int& column) const {
        row = labels[graph.rows[k] * counts], column = labels[graph.indices[k]];
        return counts & row >= 0 & column >= 0 & row != column;
    }
};

struct Tables {
    int* any_long;        // whether any row may be long
    int *sizes, *starts;  // of each row's table
    int* slots;           // a column + 1, or 0
    unsigned* occupied;   // one bit a slot
    int* before;          // the occupied slots before each word of `occupied`

    // The first two arrays must start as zeros.
    __device__ void clear(Index rows) const { fill_zeros(1, any_long), fill_zeros(rows, sizes); }

    // Adds room for so many pairs to a row's table. Returns its size so far.
    __device__ int widen(int row, int pairs) const {
        const int room = pairs + pairs / 4 + 1, size = atomicAdd(sizes + row, room) + room;
        if (size >= LONG_ROW) *any_long = 1;
        return size;
    }

    // Makes a word of `occupied`, and counts its bits.
    __device__ int mark(Index word) const {
        struct alignas(16) Four {
            int slots[4];
        };
        unsigned bits = 0;
#pragma unroll
        for (int part = 0; part < 8; ++part) {
            const Four four = reinterpret_cast<const Four*>(slots)[word * 8 + part];
#pragma unroll
            for (int k = 0; k < 4; ++k) bits |= unsigned(four.slots[k] != 0) << (4 * part + k);
        }
        return __popc(occupied[word] = bits);
    }

    __device__ int rank(int slot) const {
        return before[slot / 32] + __popc(occupied[slot / 32] & ((1u << slot % 32) - 1));
    }
};

// Walks a pair's table from the slot that its column hashes to.
struct Probe {
    int begin, end, slot;
    int key;  // the column + 1; or 0, if the pair does not count or is done with

    Probe() = default;
    template <class Pairs>
    __device__ Probe(Pairs pairs, int k, bool counts, const int* starts) {
        int row, column;
        key = pairs.get(k, counts, row, column) ? column + 1 : 0;
        begin = starts[max(row, 0)], end = starts[max(row, 0) + 1];
        slot = begin + __umulhi(scramble(column), end - begin);
    }
    __device__ void next() { slot = slot + 1 < end ? slot + 1 : begin; }
};

struct Ignore {
    __device__ void operator()(int, int = 0) const {}
};

// Once all tables are wide enough. Returns the number of distinct pairs. Calls visit(k, counts) for
// each pair.
template <class Pairs, class Visit = Ignore>
__device__ int fill_tables(Pairs pairs, int count, Tables tables, Barrier barrier,
                           Visit visit = {}) {
    fill_zeros(pairs.size + pairs.size / 4 + pairs.items + 32, tables.slots);
    scan(count, [&](Index row) { return tables.sizes[row]; }, tables.starts, barrier);

    in_batches(pairs.size, [&](const int* items, const bool* counts) {
        Probe probes[BATCH];
#pragma unroll
        for (int s = 0; s < BATCH; ++s) {
            probes[s] = Probe(pairs, items[s], counts[s], tables.starts);
            visit(items[s], probes[s].key != 0);
        }
        for (bool is_open = true; is_open;) {
            int held[BATCH];
#pragma unroll
            for (int s = 0; s < BATCH; ++s)
                held[s] =
                    probes[s].key ? atomicMax(tables.slots + probes[s].slot, probes[s].key) : 0;
            is_open = false;
#pragma unroll
            for (int s = 0; s < BATCH; ++s) {
                Probe& probe = probes[s];
                probe.key = held[s] == probe.key ? 0 : min(held[s], probe.key), probe.next();
                is_open |= probe.key != 0;
            }
        }
    });
    barrier.wait();
    const int words = tables.starts[count] / 32 + 1;
    scan(words, [&](Index word) { return tables.mark(word); }, tables.before, barrier);
    return tables.before[words];
}

// Calls visit(k, place) with where in the pattern each pair has gone, or −1 if nowhere.
template <class Pairs, class Visit>
__device__ void find_places(Pairs pairs, Tables tables, Visit visit) {
    in_batches(pairs.size, [&](const int* items, const bool* counts) {
        Probe probes[BATCH];
        int places[BATCH];
#pragma unroll
        for (int s = 0; s < BATCH; ++s)
            probes[s] = Probe(pairs, items[s], counts[s], tables.starts);
        for (bool is_open = true; is_open;) {
            int held[BATCH];
#pragma unroll
            for (int s = 0; s < BATCH; ++s)
                held[s] = probes[s].key ? tables.slots[probes[s].slot] : 0;
            is_open = false;
#pragma unroll
            for (int s = 0; s < BATCH; ++s)
                if (held[s] != probes[s].key) probes[s].next(), is_open = true;
        }
#pragma unroll
        for (int s = 0; s < BATCH; ++s) places[s] = tables.rank(probes[s].slot) | -!probes[s].key;
#pragma unroll
        for (int s = 0; s < BATCH; ++s)
            if (counts[s]) visit(items[s], places[s]);
    });
}

// Writes the pattern. It calls before(place) ahead of writing each of `indices`.
template <class Before = Ignore>
__device__ void emit_pattern(int count, Tables tables, int* indptr, int* indices,
                             Before before = {}) {
    for (Index row : my_items(count + 1)) indptr[row] = tables.rank(tables.starts[row]);
    in_batches(tables.starts[count], [&](const int* items, const bool* counts) {
        int keys[BATCH], places[BATCH];
#pragma unroll
        for (int s = 0; s < BATCH; ++s)
            keys[s] = tables.slots[items[s]], places[s] = tables.rank(items[s]);
        for (int s = 0; s < BATCH; ++s)
            if (counts[s] && keys[s]) before(places[s]), indices[places[s]] = keys[s] - 1;
    });
}

// Lists the items of each label. The room that unlabelled items leave in `members` is zeroed.
__device__ inline void group_by_label(Index n, int count, const int* labels, Tables tables,
                                      int* indptr, int* members, Barrier barrier) {
    for (Index i : my_items(n))
        if (labels[i] >= 0) tables.widen(labels[i], 1);
    barrier.wait();
    const int found = fill_tables(Members{n, n, labels}, count, tables, barrier);
    emit_pattern(count, tables, indptr, members);
    fill_zeros(n - found, members + found);
}
