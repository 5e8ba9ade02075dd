// Builds a CSR pattern from (row, column) pairs that come in any order and may repeat.
//
// Each row gets a small hash table. A column that meets a smaller one takes its slot and carries
// it onwards, so the tables end up the same in whatever order the threads arrive. The occupied
// slots, counted from the start, are then the pattern's entries. One thread handles one pair,
// so a row of a million entries needs no special case.
#include "sparse/csr.cuh"
#include "sparse/entries.cuh"

struct Pairs {
    const int* rows;
    const int* columns;  // null: pair k is (rows[k], k)
    const int* labels;   // otherwise it is (labels[rows[k]], labels[columns[k]])

    // Fetches pair k, and says whether it counts.
    __device__ bool get(Index k, int& row, int& column) const {
        if (!columns) return row = rows[k], column = k, row >= 0;
        row = labels[rows[k]], column = labels[columns[k]];
        return row >= 0 && column >= 0 && row != column;
    }
};

// Gives each label room for the entries of its rows, and some to spare. Null `indptr`: one each.
KERNEL size_tables(Index n, const int* indptr, const int* labels, int* sizes, int* any_long) {
    for (Index i : my_items(n)) {
        const int length = indptr ? indptr[i + 1] - indptr[i] : 1;
        const int room = length + length / 4 + 1;
        if (labels[i] >= 0 && atomicAdd(sizes + labels[i], room) + room >= PIECE) *any_long = 1;
    }
}

// Walks one row's table from the slot that a column hashes to.
struct Probe {
    int begin, end, slot;
    __device__ Probe(const int* starts, int row, int column) : begin(starts[row]), end(starts[row + 1]) {
        slot = begin + __umulhi(scramble(column), end - begin);
    }
    __device__ void next() { slot = slot + 1 < end ? slot + 1 : begin; }
};

// A slot holds its column + 1, or 0; `occupied` has one bit a slot.
KERNEL insert_pairs(Index n, Pairs pairs, const int* starts, int* tables, unsigned* occupied) {
    for (Index k : my_items(n)) {
        int row, column;
        if (!pairs.get(k, row, column)) continue;
        Probe probe(starts, row, column);
        for (int key = column + 1;; probe.next()) {
            const int held = atomicMax(tables + probe.slot, key);
            if (held == 0) atomicOr(occupied + probe.slot / 32, 1u << probe.slot % 32);
            if (held == 0 || held == key) break;
            key = min(held, key);
        }
    }
}

// Writes the pattern, and where in it each pair went (−1 if nowhere). `before` counts the
// occupied slots before each word of `occupied`.
KERNEL emit_pattern(Index n, Index size, Index count, Pairs pairs, const int* starts, const int* tables,
                    const unsigned* occupied, const int* before, int* indptr, int* indices, int* rows, int* places) {
    auto rank = [&](int slot) { return before[slot / 32] + __popc(occupied[slot / 32] & ((1u << slot % 32) - 1)); };
    for (Index k : my_items(n)) {
        if (k <= count) indptr[k] = rank(starts[k]);
        if (k >= size) continue;
        int row, column, place = -1;
        if (pairs.get(k, row, column)) {
            Probe probe(starts, row, column);
            while (tables[probe.slot] != column + 1) probe.next();
            place = rank(probe.slot);
            indices[place] = column;  // pairs that repeat write the same
            if (rows) rows[place] = row;
        }
        if (places) places[k] = place;
    }
}
