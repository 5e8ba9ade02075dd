// Finds out whether a matrix is a stencil, and converts it to the form of diagonals.cuh.
#include "runtime/cuda/phases.cuh"
#include "sparse/entries.cuh"
#include "sparse/formats/diagonals.cuh"
#include "sparse/formats/stencil.py"

// Adds a key other than 0 to a set of MOST_DIAGONALS slots, or says that the set is full.
__device__ inline bool insert(unsigned* set, unsigned key) {
    for (int slot = 0; slot < MOST_DIAGONALS; ++slot) {
        const unsigned seen = static_cast<volatile unsigned*>(set)[slot];
        const unsigned held = seen ? seen : atomicCAS(set + slot, 0u, key);
        if (held == 0 || held == key) return true;
    }
    return false;
}

// The set of all values of column − row + n, followed by a flag that says there are too many.
// Each block gathers its own set first, and a row like the one before it adds nothing.
KERNEL find_offsets(Index n, const int* indptr, const int* indices, unsigned* set) {
    __shared__ unsigned local[MOST_DIAGONALS];
    if (threadIdx.x < MOST_DIAGONALS) local[threadIdx.x] = 0;
    __syncthreads();
    volatile unsigned& too_many = set[MOST_DIAGONALS];
    bool fits = true;
    for (Index i : my_items(n)) {
        const int begin = indptr[i], length = indptr[i + 1] - begin;
        fits = fits && length <= MOST_DIAGONALS;
        if (!fits) break;
        bool repeats = i > 0 && begin - indptr[i - 1] == length;
        for (int k = begin, end = repeats ? begin + length : begin; k < end; k += BATCH)
#pragma unroll
            for (int s = 0; s < BATCH; ++s) {
                const int entry = min(k + s, end - 1);
                repeats &= indices[entry] == indices[entry - length] + 1;
            }
        for (int k = begin; !repeats && fits && k < begin + length; ++k)
            fits = insert(local, indices[k] - i + n);
    }
    __syncthreads();
    if (fits && threadIdx.x < MOST_DIAGONALS && local[threadIdx.x] && !too_many)
        fits = insert(set, local[threadIdx.x]);
    if (__ballot_sync(ALL_LANES, !fits) && lane() == 0) too_many = 1;
}

// A thread sorts its row into registers first, so that no store stands between its loads.
template <class V, class Form>
KERNEL fill_diagonals(Index n, const int* indptr, const int* indices, const V* values, Form form) {
    for (Index i : my_items(n)) {
        V row[Form::DIAGONALS] = {};
        const int begin = indptr[i], end = indptr[i + 1];
#pragma unroll 4
        for (int k = begin; k < end; ++k) {
            const int offset = indices[k] - int(i);
            const V value = values[k];
#pragma unroll
            for (int d = 0; d < Form::DIAGONALS; ++d)
                if (offset == int(form.offsets[d])) row[d] = value;
        }
#pragma unroll
        for (int d = 0; d < Form::DIAGONALS; ++d) const_cast<V*>(form.values)[d * n + i] = row[d];
    }
}

template <class V>
struct Table {
    V* values;  // as in diagonals.cuh
    unsigned char* row_class;
    Index diagonals, offsets[MOST_DIAGONALS];
};

// Row i of a CSR matrix, whose entries may stand in any order.
template <class V>
struct StencilRow {
    const int* columns;
    const V* values;
    int i, length;

    __device__ int offset(int k) const { return columns[k] - i; }

    __device__ unsigned hash() const {
        unsigned sum = 0;
        for (int k = 0; k < length; ++k) {
            const Index bits = __double_as_longlong(real(values[k]) + 3. * imag(values[k]));
            sum += scramble(unsigned(bits) + scramble(unsigned(bits >> 32) + offset(k)));
        }
        return sum;
    }

    // The entry at this offset, which is likely to be entry k; or NONE.
    __device__ int find(int wanted, int k) const {
        if (k < length && offset(k) == wanted) return k;
        for (k = length - 1; k != NONE && offset(k) != wanted;) --k;
        return k;
    }

    __device__ bool operator==(const StencilRow& other) const {
        bool same = length == other.length;
        for (int k = 0; k < length; ++k) {
            const int place = other.find(offset(k), k);
            same &= place != NONE && other.values[place] == values[k];
        }
        return same;
    }

    // Whether it differs from the row of the lane before. All lanes must call it.
    __device__ bool leads() const {
        const int before = max(lane() - 1, 0);
        bool differs = from_lane(length, before) != length || lane() == 0;
        for (int first = 0; __ballot_sync(ALL_LANES, first < length); first += BATCH) {
            int offsets[BATCH] = {};
            V entries[BATCH] = {};
#pragma unroll
            for (int s = 0; s < BATCH; ++s)
                if (first + s < length)
                    offsets[s] = offset(first + s), entries[s] = values[first + s];
#pragma unroll
            for (int s = 0; s < BATCH; ++s)
                differs |= from_lane(offsets[s], before) != offsets[s] |
                           from_lane(entries[s], before) != entries[s];
        }
        return differs;
    }
};

// Gives equal rows the same class, which is a slot in a hash table. A slot holds the hash and the
// number of the row that took it. The word after the slots counts the classes, and past
// MOST_CLASSES we give up. Only the first lane of a run of equal rows visits the table.
template <class V>
KERNEL classify_rows(Index n, const int* indptr, const int* indices, const V* values,
                     Table<V> table, unsigned long long* slots) {
    const volatile unsigned long long& classes = slots[TABLE_ROWS];
    auto row_at = [&](int i) {
        const int begin = indptr[i];
        return StencilRow<V>{indices + begin, values + begin, i, indptr[i + 1] - begin};
    };
    auto add = [&](const StencilRow<V>& row, int slot) {
        atomicAdd(slots + TABLE_ROWS, 1ull);
        for (int k = 0; k < table.diagonals; ++k)
            if (const int place = row.find(table.offsets[k], k); place != NONE)
                table.values[k * TABLE_ROWS + slot] = row.values[place];
    };
    auto look_up = [&](const StencilRow<V>& row) {
        const unsigned long long hash = row.hash();
        for (int slot = hash % TABLE_ROWS;; slot = (slot + 1) % TABLE_ROWS) {
            unsigned long long held = slots[slot];  // if it is stale, it is 0
            if (held == 0 && classes <= MOST_CLASSES) {
                held = atomicCAS(slots + slot, 0ull, hash << 32 | row.i + 1);
                if (held == 0) return add(row, slot), slot;
            }
            if (held && held >> 32 == hash && row == row_at(unsigned(held) - 1)) return slot;
            if (classes > MOST_CLASSES) return NONE;
        }
    };
    for (Index i : my_items_by_warp(n)) {
        const StencilRow<V> row = row_at(min(i, n - 1));
        const bool leads = row.leads();
        const int found = leads ? look_up(row) : 0;
        if (__ballot_sync(ALL_LANES, found == NONE)) return;
        const unsigned leaders = __ballot_sync(ALL_LANES, leads) & ALL_LANES >> (WARP - 1 - lane());
        const int slot = from_lane(found, WARP - 1 - __clz(leaders));
        if (i < n) table.row_class[i] = slot;
    }
}
