// A team of lanes works out one block of the product, a column to a lane: a whole block would take
// so many registers that too few warps could hide the loads. The team looks for its block's column
// in each row of Y that its row of X names, so terms add up in a fixed order, and without atomics.
#include "sparse/entries.cuh"
#include "sparse/formats/blocks.cuh"

// Finds `column` in each of Y's `rows`, all at once, since each search waits for its loads.
// A row may be −1, and so is the entry of one without that column.
template <int N>
__device__ void search(const int (&rows)[N], const int* indptr, const int* indices, int column,
                       int (&entries)[N]) {
    int lengths[N], longest = 0;
#pragma unroll
    for (int b = 0; b < N; ++b) {
        const int row = max(rows[b], 0), begin = indptr[row];
        lengths[b] = rows[b] < 0 ? 0 : indptr[row + 1] - begin, longest = max(longest, lengths[b]);
        entries[b] = lengths[b] ? begin : 0;
    }
    for (; longest > 1; longest -= longest / 2)
#pragma unroll
        for (int b = 0; b < N; ++b) {
            const int half = lengths[b] / 2;
            entries[b] += indices[entries[b] + half] <= column ? half : 0, lengths[b] -= half;
        }
#pragma unroll
    for (int b = 0; b < N; ++b)
        if ((indices[entries[b]] != column) | (lengths[b] == 0)) entries[b] = -1;
}

// A block of X, and the block of Y that it multiplies. `left` is complemented on X's diagonal.
struct alignas(8) Term {
    int left, right;
};

// Told how a block is aligned, the compiler loads several of its numbers at once.
template <class V, int N, int BYTES = N * sizeof(V)>
struct alignas(BYTES % 16 ? BYTES & -BYTES : 16) Block {
    V entries[N];
};

// n counts the lanes of all teams. If X has `sources`, its blocks are transposed.
template <class S, class X, class Y, class Out>
KERNEL multiply_blocks(Index n, S sizes, bool only_upper, double scale, double shift,
                       const int* x_indptr, const int* x_indices, const X* x, const int* sources,
                       const int* y_indptr, const int* y_indices, const Y* y, Entries pattern,
                       Out* out) {
    constexpr int H = S::H, W = S::W, K = S::K;
    constexpr int TEAM = W > 8 ? 16 : W > 4 ? 8 : W > 2 ? 4 : W;
    constexpr int AT_ONCE = (TEAM < 8 ? 8 : WARP) / TEAM;  // narrow blocks come in short rows
    __shared__ Term found[BLOCK / TEAM][TEAM * AT_ONCE + 1];
    const auto* lefts = reinterpret_cast<const Block<X, H * K>*>(x);
    Term* terms = found[threadIdx.x / TEAM];
    const int member = lane() % TEAM, own = min(member, W - 1);
    const double relative_shift = shift / scale;
    for (Index item : my_items_by_warp(n)) {
        const Index target = min(item, n - 1) / TEAM;
        const int i = pattern.rows[target], column = pattern.indices[target];
        const bool is_wanted = item < n && !(only_upper && column < i);
        const int end = is_wanted ? x_indptr[i + 1] : 0;
        double sums[H] = {};
        for (int first = x_indptr[i] + member; __ballot_sync(ALL_LANES, first < end);
             first += TEAM * AT_ONCE) {
            int rows[AT_ONCE], entries[AT_ONCE], count = 0;
#pragma unroll
            for (int b = 0; b < AT_ONCE; ++b)
                rows[b] = first + b * TEAM < end ? x_indices[first + b * TEAM] : -1;
            search(rows, y_indptr, y_indices, column, entries);
#pragma unroll
            for (int b = 0; b < AT_ONCE; ++b) {
                const unsigned all = __ballot_sync(ALL_LANES, entries[b] >= 0);
                const unsigned hits = all >> (lane() - member) & ((1u << TEAM) - 1);
                if (const int k = first + b * TEAM; entries[b] >= 0)
                    terms[count + __popc(hits & ((1u << member) - 1))] = {sources ? sources[k]
                                                                          : rows[b] == i ? ~k
                                                                                         : k,
                                                                          entries[b]};
                count += __popc(hits);
            }
            __syncwarp();
            const auto add = [&](int down, int across) {
#pragma unroll(H* K <= 18 ? 2 : 1)
                for (int t = 0; t < count; ++t) {
                    const Term term = terms[t];
                    const auto left = lefts[max(term.left, ~term.left)];
                    const Y* right = y + Index(term.right) * (K * W) + own;
#pragma unroll
                    for (int s = 0; s < K; ++s) {
                        const double factor = right[s * W];
#pragma unroll
                        for (int r = 0; r < H; ++r)
                            sums[r] += left.entries[r * down + s * across] * factor;
                        if (H == K && term.left < 0) sums[s % H] += relative_shift * factor;
                    }
                }
            };
            sources ? add(1, H) : add(K, 1);
            __syncwarp();
        }
#pragma unroll
        for (int r = 0; r < H; ++r)
            if (is_wanted && member < W) out[(target * H + r) * W + member] = scale * sums[r];
    }
}

// Below the diagonal, each block becomes the transpose of its mirror image, or zero if it has none.
template <class S, class V>
KERNEL mirror_blocks(Index n, S sizes, Entries pattern, V* blocks) {
    constexpr int H = S::H;
    for (Index k : my_items_by_warp(n)) {
        const bool is_lower = k < n && pattern.indices[k] < pattern.rows[k];
        const Index mirror =
            is_lower ? pattern.find(pattern.indices[k], pattern.rows[k], true) : -1;
        double block[H][H];
#pragma unroll
        for (int s = 0; s < H * H; ++s)
            block[s % H][s / H] = mirror < 0 ? 0 : blocks[mirror * (H * H) + s];
        store_blocks(blocks, is_lower ? int(k) : -1, block);
    }
}
