#include "precond/multigrid/nodal/parameters.py"
#include "sparse/entries.cuh"
#include "sparse/formats/blocks.cuh"

// For each node: Cholesky's L of its diagonal block, then vectors = Lᵀ·vectors, then L⁻¹ in place.
KERNEL factor_diagonal(Index n, Index size, Index count, const int* indptr, const int* indices,
                       const double* blocks, double no_energy, double* vectors, double* factors) {
    for (Index i : my_items(n)) {
        const Index k = Entries{indptr, indices}.find(i, i, true);
        const auto D = [&](int r, int c) { return k < 0 ? 0 : blocks[(k * size + r) * size + c]; };
        const auto L = [&](int r, int c) -> double& { return factors[(i * size + r) * size + c]; };
        const auto B = [&](int r, int c) -> double& { return vectors[(i * size + r) * count + c]; };
        for (int c = 0; c < size; ++c) {
            const double diagonal = D(c, c);
            double pivot = diagonal;
            for (int s = 0; s < c; ++s) pivot -= L(c, s) * L(c, s);
            if (!(pivot > fmax(LOST_PIVOT * diagonal, no_energy)))
                pivot = diagonal > no_energy ? diagonal : 1;
            const double root = L(c, c) = sqrt(pivot);
            for (int r = c + 1; r < size; ++r) {
                double total = D(r, c);
                for (int s = 0; s < c; ++s) total -= L(r, s) * L(c, s);
                L(r, c) = total / root, L(c, r) = 0;
            }
        }
        for (int r = 0; r < size; ++r)
            for (int c = 0; c < count; ++c) {
                double total = 0;
                for (int s = r; s < size; ++s) total += L(s, r) * B(s, c);
                B(r, c) = total;
            }
        for (int r = 0; r < size; ++r) {
            const double reciprocal = 1 / L(r, r);
            for (int c = 0; c < r; ++c) {
                double total = 0;
                for (int s = c; s < r; ++s) total -= L(r, s) * L(s, c);
                L(r, c) = total * reciprocal;
            }
            L(r, r) = reciprocal;
        }
    }
}

// Block [i, j] becomes left[i]·block·right[j]ᵀ, where both factors are lower triangular. Its
// strength is its Frobenius norm over the identity's. `left` and `strengths` may be null.
template <class S, class V>
KERNEL scale_blocks(Index n, S sizes, Entries pattern, const double* left, const double* right,
                    V* blocks, float* strengths) {
    constexpr int H = S::H, W = S::W;
    for (Index item : my_items_by_warp(n)) {
        const Index k = min(item, n - 1), i = pattern.rows[k], j = pattern.indices[k];
        const V* block = blocks + k * (H * W);
        double a[H][W], squares = 0;
        for (int r = 0; r < H; ++r) {
            double line[W];
#pragma unroll
            for (int c = 0; c < W; ++c) line[c] = block[r * W + c];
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
            for (int c = 0; c < W; ++c) squares += a[r][c] * a[r][c];
        store_blocks(blocks, item < n ? int(k) : -1, a);
        if (strengths) strengths[k] = i == j ? 0 : sqrt(squares / H);
    }
}
