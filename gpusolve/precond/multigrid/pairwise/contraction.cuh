// Graph contraction for aggregates of few entries. A warp lists those of several aggregates in
// shared memory, member by member. The entries that go to one column form a chain, which is added
// up in that order, so no sum needs an atomic.
#pragma once
#include "sparse/primitives/grouping.cuh"

constexpr int END = -2;  // follows an aggregate's entries

// The entries that a warp holds at a time. A byte must count them, and a block's must fit 48 kB.
template <class V>
constexpr int TILE = sizeof(V) > 8 ? 128 : 256;

// The rows of each aggregate as a linked list, in any order. Rows count from 1 here.
struct MemberLists {
    int *first, *next;

    __device__ void add(int label, int i) const { next[i] = atomicExch(first + label, i + 1); }

    // Ascending, so that sums have one order on every run.
    template <class Visit>
    __device__ void each(int label, Visit visit) const {
        for (int done = 0;;) {
            unsigned least = ~0u;
            for (int i = first[label]; i; i = next[i - 1])
                if (i > done) least = min(least, unsigned(i));
            if (least == ~0u) return;
            done = least, visit(done - 1);
        }
    }
};

template <class V>
struct Tile {
    int entries[TILE<V>];          // or END
    int labels[TILE<V>];           // at first an entry's row, and then its merged column
    unsigned char links[TILE<V>];  // to another entry of the tile
    union {
        struct {
            int rows[TILE<V>], buckets[TILE<V>];
        } table;
        V values[TILE<V>];
    };

    __device__ static Tile& mine() {
        __shared__ Tile tiles[BLOCK / WARP];
        return tiles[warp()];
    }
};

// A lane's aggregate, or −1, and the places of its first entry and of its END.
struct Span {
    int label, begin, end;
};

// Calls work(tile, size, span) with tiles whose `labels` are still the entries' rows.
template <class V, class Work>
__device__ void for_each_tile(Crossings pairs, int count, MemberLists lists, Work work) {
    Tile<V>& tile = Tile<V>::mine();
    const int* indptr = pairs.graph.indptr;
    const int warps = thread_count() / WARP, rounds = count / (warps * WARP) + 1;
    const int width = count / (warps * rounds) + 1;  // aggregates at a time, in equal shares
    for (Index first : Range{thread_index() / WARP * width, count, Index(warps) * width}) {
        const int label = first + lane();
        int length = lane() < width && label < count;
        for (int i = length ? lists.first[label] : 0; i; i = lists.next[i - 1])
            length += indptr[i] - indptr[i - 1];
        while (__ballot_sync(ALL_LANES, length)) {
            const int stop = warp_scan(length);
            const bool is_in = length && stop <= TILE<V>;
            const Span span = {is_in ? label : NONE, stop - length, stop - 1};
            if (int e = span.begin; is_in) {
                lists.each(label, [&](int i) {
                    for (int k = indptr[i], end = indptr[i + 1]; k < end; ++k, ++e)
                        tile.entries[e] = k, tile.labels[e] = i;
                });
                tile.entries[e] = tile.labels[e] = END, length = 0;
            }
            __syncwarp();
            work(tile, from_lane(stop, 31 - __clz(__ballot_sync(ALL_LANES, is_in))), span);
            __syncwarp();
        }
    }
}

// Calls use(e, load(e)) for this lane's entries of a tile, in batches whose loads wait together.
template <class V, class Load, class Use>
__device__ void gather_tile(const Tile<V>& tile, int size, Load load, Use use) {
#pragma unroll 1
    for (int first = lane(); first < size; first += BATCH * WARP) {
        decltype(load(0)) items[BATCH];
        bool counts[BATCH];
#pragma unroll
        for (int s = 0, e = first; s < BATCH; ++s, e += WARP)
            if ((counts[s] = e < size && tile.entries[e] != END)) items[s] = load(e);
#pragma unroll
        for (int s = 0; s < BATCH; ++s)
            if (counts[s]) use(first + s * WARP, items[s]);
    }
    __syncwarp();
}

// Counts each aggregate's columns. An entry's `step` is how far ahead the next of its chain lies; 0
// for the last, and −1 for one that is in none. Returns this thread's sum of weigh(k, row) over the
// entries in chains.
template <class V, class Weigh>
__device__ double link_chains(Crossings pairs, int count, MemberLists lists, int* steps,
                              int* lengths, Weigh weigh) {
    struct Crossing {
        int row, column;
        double weight;
    };
    double cut = 0;
    for_each_tile<V>(pairs, count, lists, [&](Tile<V>& tile, int size, Span span) {
        // A hash table of linked lists, whose entries count from 1.
        auto bucket = [&](int row, int column) {
            return tile.table.buckets + scramble(column + row * 40503u) % TILE<V>;
        };
        for (int e = lane(); e < TILE<V>; e += WARP) tile.table.buckets[e] = 0;
        __syncwarp();
        auto load = [&](int e) {
            const int k = tile.entries[e], i = tile.labels[e];
            return Crossing{pairs.labels[i], pairs.labels[pairs.graph.indices[k]], weigh(k, i)};
        };
        gather_tile(tile, size, load, [&](int e, Crossing link) {
            const bool counts = link.column >= 0 && link.column != link.row;
            tile.table.rows[e] = link.row, tile.labels[e] = counts ? link.column : NONE;
            if (!counts) return;
            tile.links[e] = atomicExch(bucket(link.row, link.column), e + 1), cut += link.weight;
        });
        for (int e = lane(), chains = 0; e - lane() < size; e += WARP) {
            const int column = e < size ? tile.labels[e] : END;
            int step = column < 0 ? NONE : TILE<V>;
            if (column >= 0) {
                const int row = tile.table.rows[e];
                for (int f = *bucket(row, column) - 1; f >= 0; f = tile.links[f] - 1)
                    if (f > e & tile.labels[f] == column & tile.table.rows[f] == row)
                        step = min(step, f - e);
            }
            if (column != END) steps[tile.entries[e]] = step % TILE<V>;
            const int before = take_place(step == TILE<V>, chains);
            if (e < size) tile.entries[e] = before;
        }
        __syncwarp();
        if (span.label >= 0)
            lengths[span.label] = tile.entries[span.end] - tile.entries[span.begin];
    });
    return cut;
}

// Writes the merged rows from `starts`, and turns each entry's step into its place there.
template <class V>
__device__ void add_chains(Crossings pairs, int count, MemberLists lists, const V* values,
                           const int* starts, int* steps, int* indices, Wide<V>* sums) {
    struct Link {
        int column, step;
        V value;
    };
    for_each_tile<V>(pairs, count, lists, [&](Tile<V>& tile, int size, Span span) {
        const int first = first_lane(__ballot_sync(ALL_LANES, span.label >= 0));
        int next = starts[from_lane(span.label, first)];
        auto load = [&](int e) {
            const int k = tile.entries[e];
            return Link{pairs.labels[pairs.graph.indices[k]], steps[k], values[k]};
        };
        gather_tile(tile, size, load, [&](int e, Link link) {
            tile.labels[e] = link.step < 0 ? NONE : link.column;
            tile.values[e] = link.value, tile.links[e] = max(link.step, 0);
        });
        for (int e = lane(); e < size; e += WARP)  // only a chain's first entry keeps its column
            if (tile.entries[e] != END && tile.links[e]) tile.labels[e + tile.links[e]] = NONE;
        __syncwarp();
        for (int e = lane(); e - lane() < size; e += WARP) {
            const int column = e < size ? tile.labels[e] : END;
            const int place = take_place(column >= 0, next);
            if (column < 0) continue;
            Wide<V> sum = 0;
            for (int link = e, step = 1; step; link += step = tile.links[link])
                sum += widen(tile.values[link]), steps[tile.entries[link]] = place;
            indices[place] = column, sums[place] = sum;
        }
    });
}
