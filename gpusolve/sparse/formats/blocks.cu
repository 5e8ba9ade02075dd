#include "sparse/entries.cuh"
#include "sparse/formats/blocks.cuh"

// Rounds blocks and spreads them over planes. With `sources`, block k is that one's transpose.
template <class S, class In, class V>
KERNEL lay_out(Index n, S sizes, const In* blocks, const int* sources, V* planes) {
    for (Index k : my_items(n)) {
        const In* block = blocks + (sources ? sources[k] : k) * (S::H * S::W);
#pragma unroll
        for (int r = 0; r < S::H; ++r)
#pragma unroll
            for (int c = 0; c < S::W; ++c)
                planes[(r * S::W + c) * n + k] = block[sources ? c * S::H + r : r * S::W + c];
    }
}

// The entries of CSR. A row of blocks takes up the same places in both forms.
template <class V, class I>
KERNEL unpack_blocks(Index n, Index height, Index width, Entries graph, const V* blocks, I* indices,
                     V* values) {
    for (Index place : my_items(n)) {
        const int node = graph.rows[place / (height * width)], begin = graph.indptr[node];
        const Index length = (graph.indptr[node + 1] - begin) * width;
        const Index within = place - begin * height * width, r = within / length;
        const Index k = begin + (within - r * length) / width, c = within % width;
        indices[place] = graph.indices[k] * width + c;
        values[place] = blocks[(k * height + r) * width + c];
    }
}
