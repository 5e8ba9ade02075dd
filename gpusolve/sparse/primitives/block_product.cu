// A team of lanes works out one block of the product. It looks for its column in each row of Y that
// its row of X names, so its terms add up in a fixed order, and without atomics.
#include "sparse/entries.cuh"
#include "sparse/formats/blocks.cuh"
#include "sparse/primitives/block_product.py"

// Finds `column` in the rows of Y that the first `count` of `rows` name. Returns a bit for each
// hit.
__device__ inline unsigned search(const int* rows, int count, const int* indptr, const int* indices,
                                  int column, int (&entries)[AT_ONCE]) {
    int lengths[AT_ONCE], longest = 0;
#pragma unroll
    for (int b = 0; b < AT_ONCE; ++b) {
        const int row = rows[min(b, count - 1)], begin = indptr[row];
        lengths[b] = indptr[row + 1] - begin, longest = max(longest, lengths[b]);
        entries[b] = lengths[b] ? begin : 0;
    }
    for (; longest > 1; longest -= longest / 2)
#pragma unroll
        for (int b = 0; b < AT_ONCE; ++b) {
            const int half = lengths[b] / 2;
            entries[b] += indices[entries[b] + half] <= column ? half : 0, lengths[b] -= half;
        }
    unsigned hits = 0;
#pragma unroll
    for (int b = 0; b < AT_ONCE; ++b)
        hits |= ((indices[entries[b]] == column) & (lengths[b] > 0) & (b < count)) << b;
    return hits;
}

template <class S, class X, class Y, class Out>
KERNEL multiply_blocks(Index n, S sizes, Index team_bits, bool only_upper, double scale,
                       double shift, const int* x_indptr, const int* x_indices, const X* x,
                       const int* sources, const int* y_indptr, const int* y_indices, const Y* y,
                       Entries pattern, Out* out) {
    constexpr int H = S::H, W = S::W, K = S::K;
    const int down = sources ? 1 : K, across = sources ? H : 1;
    const double relative_shift = shift / scale;
    const int team = 1 << team_bits, member = lane() & (team - 1);
    for (Index item : my_items_by_warp(n)) {
        const int target = min(item, n - 1) >> team_bits;
        const int i = pattern.rows[target], column = pattern.indices[target];
        const bool is_wanted = item < n && !(only_upper && column < i);
        if (!__ballot_sync(ALL_LANES, is_wanted)) continue;
        const int end = is_wanted ? x_indptr[i + 1] : 0;
        double sums[H][W] = {};
        for (int first = x_indptr[i] + member * AT_ONCE; first < end; first += team * AT_ONCE) {
            int entries[AT_ONCE];
            unsigned hits =
                search(x_indices + first, end - first, y_indptr, y_indices, column, entries);
            for (; hits; hits &= hits - 1) {
                const int k = first + __ffs(hits) - 1;
                int entry = entries[0];
#pragma unroll
                for (int b = 1; b < AT_ONCE; ++b) entry = k == first + b ? entries[b] : entry;
                const X* left = x + Index(sources ? sources[k] : k) * (H * K);
                const Y* right = y + Index(entry) * (K * W);
                const double on_diagonal = shift != 0 && x_indices[k] == i ? relative_shift : 0;
#pragma unroll(H* W <= 36 ? K : 1)
                for (int s = 0; s < K; ++s) {
                    double line[W];
#pragma unroll
                    for (int c = 0; c < W; ++c) line[c] = right[s * W + c];
#pragma unroll
                    for (int r = 0; r < H; ++r) {
                        double factor = left[r * down + s * across];
                        if (r == s) factor += on_diagonal;
#pragma unroll
                        for (int c = 0; c < W; ++c) sums[r][c] += factor * line[c];
                    }
                }
            }
        }
        for (int distance = team / 2; distance > 0; distance /= 2)
#pragma unroll
            for (int s = 0; s < H * W; ++s)
                sums[s / W][s % W] += from_lane(sums[s / W][s % W], lane() ^ distance);
#pragma unroll
        for (int s = 0; s < H * W; ++s) sums[s / W][s % W] *= scale;
        store_blocks(out, is_wanted && member == 0 ? target : -1, sums);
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
