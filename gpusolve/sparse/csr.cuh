// The CSR product. A warp owns 32 consecutive rows, whose entries are consecutive in memory.
//
// One thread a row would read memory with gaps, and idle beside a longer row. So the warp reads
// its entries in batches, all lanes busy and coalesced, and leaves the terms in shared memory;
// there each lane adds up those of its own row. A row of PIECE entries or more would still hold
// up its warp: `sum_pieces` (pattern.cu) has spread it over the whole card beforehand.
#pragma once
#include "runtime/common.cuh"

constexpr int PIECE = 256;

// Matrix entries are read once a product. Saying so keeps the vectors in the L2 cache.
template <class T> __device__ T load_once(const T* p) { return __ldcs(p); }
template <class R> __device__ Complex<R> load_once(const Complex<R>* p) { return *p; }

// With CENTRED, row i is computed as row_sums[i]·x[i] + Σ a[i,j]·(x[j] − x[i]). For a Laplacian
// that avoids the cancellation which single precision could not afford.
template <class V, class I, bool CENTRED>
struct Csr {
    const I* indptr;
    const I* indices;
    const V* values;  // null if all are one
    const V* row_sums;
    void* piece_sums;  // null if no row is long

    template <class T> struct Product { T ax; __device__ T minus(T) const { return ax; } };
    template <class T> struct Factors { V a; T x; __device__ T minus(T centre) const { return times(a, x - centre); } };

    __device__ I column(I k) const { return CENTRED ? indices[k] : load_once(indices + k); }
    __device__ V value(I k) const { return !values ? V(1) : CENTRED ? values[k] : load_once(values + k); }

    template <class T>
    __device__ static auto term(V a, T x) {
        if constexpr (CENTRED) return Factors<T>{a, x};
        else return Product<T>{times(a, x)};
    }

    // Row i times x. Whole warps call this, with consecutive i that may run past n.
    template <class T>
    __device__ T row_product(Index i, Index n, const T* x) const {
        using Term = decltype(term(V(), T()));
        constexpr int PER_LANE = sizeof(Term) <= 8 ? 8 : sizeof(Term) <= 16 ? 4 : 2;
        constexpr int BATCH = PER_LANE * WARP;
        // One spare slot in 16 spreads rows of even length over the banks.
        __shared__ Term staged[BLOCK / WARP][BATCH + BATCH / 16];
        Term* terms = staged[warp()];

        I begin = indptr[min(i, n)], end = indptr[min(i + 1, n)];
        const T centre = CENTRED && i < n ? x[i] : T(0);
        T sum = CENTRED && i < n ? times(row_sums[i], centre) : T(0);
        const I warp_end = from_lane(end, WARP - 1);
        if (piece_sums) sum += long_row_product<T>(begin, end);

        while (unsigned unfinished = __ballot_sync(ALL_LANES, begin < end)) {
            const I base = from_lane(begin, first_lane(unfinished));
            const int count = min(warp_end - base, I(BATCH));
            I columns[PER_LANE];
            V entries[PER_LANE];
            T inputs[PER_LANE];
#pragma unroll
            for (int s = 0; s < PER_LANE; ++s) {
                const int k = s * WARP + lane();
                columns[s] = k < count ? column(base + k) : 0;
                entries[s] = k < count ? value(base + k) : V(0);
            }
#pragma unroll
            for (int s = 0; s < PER_LANE; ++s) inputs[s] = x[columns[s]];
#pragma unroll
            for (int s = 0; s < PER_LANE; ++s) {
                const int k = s * WARP + lane();
                terms[k + k / 16] = term(entries[s], inputs[s]);
            }
            __syncwarp();
            for (const I stop = min(end, base + count); begin < stop; ++begin) {
                const unsigned k = begin - base;
                sum += terms[k + k / 16].minus(centre);
            }
            __syncwarp();
        }
        return sum;
    }

    // For a long row, the sum of its pieces; `begin` then moves to `end`. The warp helps each.
    template <class T>
    __device__ T long_row_product(I& begin, I end) const {
        T result = 0;
        for (unsigned rows = __ballot_sync(ALL_LANES, end - begin >= PIECE); rows; rows &= rows - 1) {
            const int owner = first_lane(rows);
            const T* sums = static_cast<const T*>(piece_sums) + from_lane(begin, owner) / PIECE;
            const int pieces = from_lane(end - begin, owner) / PIECE;
            T sum = 0;
#pragma unroll 4
            for (int piece = lane(); piece < pieces; piece += WARP) sum += sums[piece];
            sum = warp_reduce(sum);
            if (lane() == owner) result = sum, begin = end;
        }
        return result;
    }

    // One piece of a long row, by a whole warp. The last piece also takes the remainder.
    template <class T>
    __device__ void sum_piece(Index i, Index piece, const T* x) const {
        const I begin = indptr[i] + piece * PIECE, left = indptr[i + 1] - begin;
        const int count = left < 2 * PIECE ? left : PIECE;
        const T centre = CENTRED ? x[i] : T(0);
        T sum = 0;
#pragma unroll 8
        for (int k = lane(); k < count; k += WARP)
            sum += term(value(begin + k), x[column(begin + k)]).minus(centre);
        sum = warp_reduce(sum);
        if (lane() == 0) static_cast<T*>(piece_sums)[begin / PIECE] = sum;
    }
};
