#include "analysis/nodes.py"
#include "sparse/entries.cuh"

// The rows that have the same columns as row i, taken in groups of `size`.
struct Alike {
    int leader, rank = -1, count = 0;  // the first of row i's group; its place among all of them

    __device__ Alike(const int* indptr, const int* indices, int i, int size) : leader(i) {
        const int begin = indptr[i], length = indptr[i + 1] - begin;
        for (int k = begin, first = i; k < begin + length; ++k) {
            const int j = indices[k], other = indptr[j];
            if (indptr[j + 1] - other != length) continue;
            int same = j == i ? length : 0;
            while (same < length && indices[other + same] == indices[begin + same]) ++same;
            if (same < length) continue;
            if (count % size == 0) first = j;
            if (j == i) leader = first, rank = count;
            ++count;
        }
        if (rank < 0) rank = 0, count = 1;
    }
};

// Of PROBES entries of a row, those whose negative it also has.
template <class V>
__device__ int opposites(const V* row, int length) {
    double probes[PROBES];
#pragma unroll
    for (int p = 0; p < PROBES; ++p) probes[p] = length ? row[Index(p) * length / PROBES] : 0;
    unsigned matched = 0;
    for (int k = 0; k < length; ++k)
#pragma unroll
        for (int p = 0; p < PROBES; ++p)
            matched |= (fabs(probes[p] + row[k]) < OTHER_SUM * fabs(probes[p])) << p;
    return __popc(matched);
}

// A row's columns, by their numbers in the caller's order.
struct Labelled {
    const int *columns, *labels;
    int length;

    __device__ int of(int i) const { return labels ? labels[i] : i; }
    __device__ int operator[](int k) const { return of(columns[k]); }

    // Whether they would fall into no fewer nodes if those began elsewhere.
    __device__ bool starts_nodes(int size) const {
        int least = 0;
        for (int shift = 0; shift < size; ++shift) {
            int nodes = 0;
            for (int k = 0, last = -1; k < length; ++k) {
                const int node = ((*this)[k] + shift) / size;
                nodes += node != last, last = node;
            }
            if (nodes < least) return false;
            if (shift == 0) least = nodes;
        }
        return true;
    }

    __device__ bool repeats_a_node(int run) const {
        for (int k = 0; k < length; ++k)
            for (int earlier = 0; earlier < k; ++earlier)
                if (((*this)[k] - (*this)[earlier]) % run == 0) return true;
        return false;
    }
};

// For each sampled row: under each of `count` layouts, the other components whose entries cancel,
// provided that its own do; then the number of rows alike, and its opposites. Where removed rows
// have shifted the nodes, entries may still cancel, so the columns must bear the nodes out too.
template <class V>
KERNEL sample_rows(Index n, Index rows, const int* indptr, const int* indices, const V* values,
                   const int* labels, Index count, const int* layouts, int* found) {
    for (Index item : my_items(n)) {
        const int place = item % SAMPLE, trial = item / SAMPLE, i = scramble(place + 1) % rows;
        const Labelled columns = {indices + indptr[i], labels, indptr[i + 1] - indptr[i]};
        const V* row = values + indptr[i];
        int& out = found[place * (count + 2) + trial];
        if (trial >= count) {
            out =
                trial > count ? opposites(row, columns.length) : Alike(indptr, indices, i, 1).count;
            continue;
        }
        const int size = layouts[2 * trial], run = layouts[2 * trial + 1];
        int score = 0;
        bool is_held = false;
        for (int component = 0; component < size; ++component) {
            double total = 0, absolute = 0;
            for (int k = 0; k < columns.length; ++k)
                if (columns[k] / run % size == component) total += row[k], absolute += fabs(row[k]);
            if (component == columns.of(i) / run % size)
                is_held = fabs(total) > OWN_SUM * absolute;
            else
                score += fabs(total) < OTHER_SUM * absolute;
        }
        if (is_held) score = 0;
        const bool is_aligned =
            run == 1 ? columns.starts_nodes(size) : !score || columns.repeats_a_node(run);
        out = is_aligned ? score : MISALIGNED;
    }
}

// A row's component is its place in its node, if that has all its rows, or else −1.
KERNEL match_rows(Index n, const int* indptr, const int* indices, Index size, int* leaders,
                  int* ranks, int* components) {
    for (Index i : my_items(n)) {
        const Alike alike(indptr, indices, i, size);
        leaders[i] = alike.leader, ranks[i] = alike.rank % size;
        components[i] = alike.count % size == 0 ? ranks[i] : -1;
    }
}

// A row whose component is not known takes the one whose translation pulls it the most.
template <class V>
KERNEL guess_components(Index n, const int* indptr, const int* indices, const V* values, Index size,
                        const int* known, int* components) {
    for (Index i : my_items(n)) {
        components[i] = max(known[i], 0);
        double strongest = 0;
        for (int component = 0; known[i] < 0 && component < size; ++component) {
            double pull = 0, diagonal = 0;
            for (int k = indptr[i]; k < indptr[i + 1]; ++k) {
                if (known[indices[k]] == component) pull -= values[k];
                if (indices[k] == i) diagonal = values[k];
            }
            if (diagonal < 0) pull = -pull;
            if (pull > strongest) components[i] = component, strongest = pull;
        }
    }
}
