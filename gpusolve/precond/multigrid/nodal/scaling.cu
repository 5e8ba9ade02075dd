#include "precond/multigrid/nodal/parameters.py"
#include "sparse/entries.cuh"
#include "sparse/formats/blocks.cuh"

// Each source gives entry [r, c] of block k, which links nodes i and j.
struct InPlace {
    Index unused;

    template <int H, int W, class V>
    __device__ double at(const int*, const V* blocks, int, int, Index k, int r, int c) const {
        return blocks[(k * H + r) * W + c];
    }
};

template <class V>
struct InRows {
    const V* values;
    const unsigned char* is_free;
    const double* unit;

    template <int H, int W>
    __device__ double at(const int* indptr, double*, int i, int j, int k, int r, int c) const {
        const int row = i * H + r, column = j * W + c;
        const double entry = *unit * values[place_in_rows<H>(indptr, i, k, r) + c];
        return (row == column) | (is_free[row] & is_free[column]) ? entry : 0;
    }
};

// For each node: Cholesky's L of its diagonal block, then vectors = Lᵀ·vectors, then L⁻¹ in place.
template <class S, class Source>
KERNEL factor_diagonal(Index n, S sizes, const int* indptr, const int* indices, Source source,
                       double* blocks, double no_energy, double* vectors, double* factors) {
    constexpr int H = S::H, W = S::W;
    for (Index item : my_items_by_warp(n)) {
        const Index i = min(item, n - 1), k = Entries{indptr, indices}.find(i, i, true);
        const auto D = [&](int r, int c) {
            return k < 0 ? 0 : source.template at<H, H>(indptr, blocks, i, i, k, r, c);
        };
        double L[H][H] = {}, B[H][W] = {};
        for (int c = 0; c < H; ++c) {
            const double diagonal = D(c, c);
            double pivot = diagonal;
            for (int s = 0; s < c; ++s) pivot -= L[c][s] * L[c][s];
            if (!(pivot > fmax(LOST_PIVOT * diagonal, no_energy)))
                pivot = diagonal > no_energy ? diagonal : 1;
            L[c][c] = sqrt(pivot);
            for (int r = c + 1; r < H; ++r) {
                double total = D(r, c);
                for (int s = 0; s < c; ++s) total -= L[r][s] * L[c][s];
                L[r][c] = total / L[c][c];
            }
        }
        for (int s = 0; s < H; ++s)
            for (int r = 0; r <= s; ++r)
                for (int c = 0; c < W; ++c) B[r][c] += L[s][r] * vectors[(i * H + s) * W + c];
        store_blocks(vectors, item < n ? int(i) : -1, B);
        for (int r = 0; r < H; ++r) {
            const double reciprocal = 1 / L[r][r];
            for (int c = 0; c < r; ++c) {
                double total = 0;
                for (int s = c; s < r; ++s) total -= L[r][s] * L[s][c];
                L[r][c] = total * reciprocal;
            }
            L[r][r] = reciprocal;
        }
        store_blocks(factors, item < n ? int(i) : -1, L);
    }
}

// Block [i, j] becomes left[i]·block·right[j]ᵀ, where both factors are lower triangular. Its
// strength is its Frobenius norm over the identity's. `left` and `strengths` may be null.
template <class S, class Source, class V, class R>
KERNEL scale_blocks(Index n, S sizes, Entries pattern, Source source, const double* left,
                    const double* right, V* blocks, R* planes, float* strengths) {
    constexpr int H = S::H, W = S::W;
    for (Index item : my_items_by_warp(n)) {
        const Index k = min(item, n - 1), i = pattern.rows[k], j = pattern.indices[k];
        double a[H][W], squares = 0;
        for (int r = 0; r < H; ++r) {
            double line[W];
#pragma unroll
            for (int c = 0; c < W; ++c)
                line[c] = source.template at<H, W>(pattern.indptr, blocks, i, j, k, r, c);
#pragma unroll
            for (int c = 0; c < W; ++c) {
                a[r][c] = 0;
#pragma unroll
                for (int s = 0; s <= c; ++s) a[r][c] += right[(j * W + c) * W + s] * line[s];
            }
        }
        for (int r = H - 1; left && r >= 0; --r) {
            double line[W] = {};
            for (int s = 0; s <= r; ++s)
#pragma unroll
                for (int c = 0; c < W; ++c) line[c] += left[(i * H + r) * H + s] * a[s][c];
#pragma unroll
            for (int c = 0; c < W; ++c) a[r][c] = line[c];
        }
        for (int r = 0; r < H; ++r)
#pragma unroll
            for (int c = 0; c < W; ++c) {
                squares += a[r][c] * a[r][c];
                if (item < n) planes[(r * W + c) * n + k] = a[r][c];
            }
        store_blocks(blocks, item < n ? int(k) : -1, a);
        if (strengths && item < n) strengths[k] = i == j ? 0 : sqrt(squares / H);
    }
}
