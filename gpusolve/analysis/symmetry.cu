// The largest |a[i,j] − conj(a[j,i])|, relative to the smaller of the two rows: of all entries,
// and of those that touch no identity row.
#include "analysis/symmetry.py"
#include "runtime/reduction.cuh"
#include "sparse/entries.cuh"
#include "sparse/formats/blocks.cuh"
#include "sparse/formats/diagonals.cuh"
#include "sparse/rows.cuh"

template <class W>
struct Asymmetry {
    const W* diagonal;
    const double* others_size;
    double largest[2] = {};

    template <class V>
    __device__ void note(int i, int j, V entry, V mirror) {
        if (entry == conjugate(mirror)) return;
        const double own = magnitude(diagonal[i]), other = magnitude(diagonal[j]);
        const double share = magnitude(widen(entry) - conjugate(widen(mirror))) /
                             fmin(own + others_size[i], other + others_size[j]);
        largest[0] = fmax(largest[0], share);
        if (others_size[i] != 0 && others_size[j] != 0) largest[1] = fmax(largest[1], share);
    }
};

template <class V, class W>
KERNEL largest_asymmetry(Index n, Entries A, const V* values, bool is_sorted, const W* diagonal,
                         const double* others_size, Max<double, 2> result) {
    Asymmetry<W> found{diagonal, others_size};
    for (Index k : my_items(n)) {
        const int i = A.rows[k], j = A.indices[k];
        if (i == j) continue;
        const int mirror = A.find(j, i, is_sorted);
        found.note(i, j, values[k], mirror < 0 ? V(0) : values[mirror]);
    }
    result.finish(found.largest);
}

// Its offsets are symmetric, so an entry's mirror image lies on the opposite diagonal.
template <class Form, class W>
KERNEL stencil_asymmetry(Index n, Form A, const W* diagonal, const double* others_size,
                         Max<double, 2> result) {
    Asymmetry<W> found{diagonal, others_size};
    for (Index i : my_items(n))
#pragma unroll
        for (int k = (A.DIAGONALS + 1) / 2; k < A.DIAGONALS; ++k)
            if (const Index j = i + A.offsets[k]; j < n)
                found.note(i, j, A.at(k, i, n), A.at(A.DIAGONALS - 1 - k, j, n));
    result.finish(found.largest);
}

// In a Hermitian matrix, each entry's term cancels that of its mirror image. Their weight is one
// over the smaller row's size, with random digits. A random sign keeps the partial sums, and so
// their rounding, small.
template <class V>
KERNEL add_skew_parts(Index n, const int* indptr, const int* indices, const V* values,
                      const double* others_size, Sum<double, 1> result) {
    const Index* sizes = reinterpret_cast<const Index*>(others_size);
    double total = 0;
    reduce_rows<double>(
        n, indptr,
        [&](double& sum, unsigned i, Index k) {
            const unsigned j = indices[k], lot = (i + j) * (i ^ j) * SCRAMBLER;
            const Wide<V> a = widen(values[k]);
            const Index exponent = 2046 - (min(sizes[i], sizes[j]) >> 52);
            double part = j > i ? real(a) : -real(a);
            if (sizeof(a) > sizeof(part)) part += IMAGINARY_WEIGHT * imag(a);
            const double weight = __longlong_as_double(exponent << 52 | Index(lot << 1) << 20);
            sum += j == i || is_zero(a) ? 0 : (lot >> 31 ? -weight : weight) * part;
        },
        [&](Index, double sum) { total += sum; });
    result.finish(total);
}

// `A` is the pattern of the full blocks that CSR's entries make. One search serves a whole block.
template <class S, class V, class W>
KERNEL block_asymmetry(Index n, S sizes, Entries A, const V* values, const W* diagonal,
                       const double* others_size, Max<double, 2> result) {
    constexpr int H = S::H;
    Asymmetry<W> found{diagonal, others_size};
    in_step(n, [&](Index k) {
        const int i = A.rows[k], j = A.indices[k], mirror = A.find(j, i, true);
        if (j < i && mirror >= 0) return;
        const auto at = [&](int row, int block, int r, int c) {
            return values[place_in_rows<H>(A.indptr, row, block, r) + c];
        };
        for (int r = 0; r < H; ++r) {
            V own[H], other[H];
#pragma unroll
            for (int c = 0; c < H; ++c)
                own[c] = at(i, k, r, c), other[c] = mirror < 0 ? V(0) : at(j, mirror, c, r);
#pragma unroll
            for (int c = 0; c < H; ++c) found.note(i * H + r, j * H + c, own[c], other[c]);
        }
    });
    result.finish(found.largest);
}
