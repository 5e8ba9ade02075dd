// The CSR product, after Greathouse and Daga's CSR-Stream (SC 2014). A warp owns 32 consecutive
// rows, whose entries are consecutive in memory.
//
// One thread a row would read memory with gaps, and idle beside a longer row. So the warp reads
// its entries in batches, all lanes busy and coalesced, and leaves the terms in shared memory;
// there each lane adds up those of its own row. A LONG_ROW would still hold up its warp. In a
// matrix that has one, `sum_pieces` (products.cu) first spreads all rows of PIECE entries or more
// over the whole card.
#pragma once
#include "runtime/common.cuh"
#include "sparse/pattern.py"

constexpr int NONE = -1;

// The blocks of a product that a multiprocessor should hold, or 0 for the compiler's choice. That
// saves registers by using each load before the next is issued.
template <class Form>
constexpr int RESIDENT = 0;

// Matrix entries are read once a product. Saying so keeps the vectors in the L2 cache.
template <class T>
__device__ T load_once(const T* p) {
    return __ldcs(p);
}
template <class R>
__device__ Complex<R> load_once(const Complex<R>* p) {
    return *p;
}

// With CENTRED, row i is computed as row_sums[i]·x[i] + Σ a[i,j]·(x[j] − x[i]). For a Laplacian
// that avoids the cancellation which single precision could not afford.
template <class V, class I, bool CENTRED>
struct Csr {
    const I* indptr;
    const I* indices;
    const V* values;  // null if all are one
    const V* row_sums;
    void* piece_sums;  // null if no row is long

    template <class T>
    struct Product {
        T ax;
        __device__ T about(T) const { return ax; }
    };
    template <class T>
    struct alignas(2 * sizeof(Real<T>)) Factors {
        V a;
        T x;
        __device__ T about(T centre) const { return times(a, x - centre); }
    };
    template <class T>
    __device__ static auto term(V a, T x) {
        if constexpr (CENTRED)
            return Factors<T>{a, x};
        else
            return Product<T>{times(a, x)};
    }

    // A multigrid level is read many times a cycle, so only other matrices are read "once".
    __device__ I column(I k) const { return CENTRED ? indices[k] : load_once(indices + k); }
    __device__ V value(I k) const {
        return !values ? V(1) : CENTRED ? values[k] : load_once(values + k);
    }

    // What a lane holds of the matrix: its row's extent, and its share of the warp's batch.
    template <class T>
    struct Row {
        using Term = decltype(term(V(), T()));
        static constexpr int PER_LANE = sizeof(Term) > 16              ? 2
                                        : CENTRED && sizeof(Term) <= 8 ? 8
                                                                       : 4;
        static constexpr int BATCH = PER_LANE * WARP;
        I first, begin, end;  // `begin` moves up as entries are done
        I base, count, warp_end;
        V sum_of_entries, entries[PER_LANE];
        I columns[PER_LANE];
    };

    // Reads what does not depend on x. Whole warps call this, with i that may run past n.
    template <class T>
    __device__ Row<T> fetch(Index i, Index n) const {
        Row<T> row;
        row.first = row.begin = indptr[min(i, n)], row.end = indptr[min(i + 1, n)];
        row.sum_of_entries = CENTRED && i < n ? row_sums[i] : V(0);
        row.warp_end = from_lane(row.end, WARP - 1);
        if (piece_sums && row.end - row.begin >= PIECE) row.begin = row.end;
        next_batch(row);
        return row;
    }

    // `sum_pieces` only starts once x is complete, and only long rows need wait for it.
    __device__ bool x_is_ready() const { return piece_sums; }

    // Loads the entries from the first unfinished row onwards; says whether there is one.
    template <class T>
    __device__ bool next_batch(Row<T>& row) const {
        const unsigned unfinished = __ballot_sync(ALL_LANES, row.begin < row.end);
        row.base = unfinished ? from_lane(row.begin, first_lane(unfinished)) : row.warp_end;
        I available = row.warp_end - row.base;
        if (piece_sums)  // stop short of the next long row
            if (unsigned ahead =
                    __ballot_sync(ALL_LANES, row.end - row.first >= PIECE && row.first > row.base))
                available = from_lane(row.first, first_lane(ahead)) - row.base;
        row.count = min(available, I(row.BATCH));
#pragma unroll
        for (int s = 0; s < row.PER_LANE; ++s) {
            const int k = s * WARP + lane();
            row.columns[s] = k < row.count ? column(row.base + k) : NONE;
            row.entries[s] = k < row.count ? value(row.base + k) : V(0);
        }
        return unfinished;
    }

    template <class T>
    __device__ T multiply(Row<T>& row, Index i, Index n, const T* x) const {
        constexpr int PER_LANE = Row<T>::PER_LANE, BATCH = Row<T>::BATCH;
        // One spare slot in 16 spreads rows of even length over the banks.
        __shared__ typename Row<T>::Term staged[BLOCK / WARP][BATCH + BATCH / 16];
        auto* terms = staged[warp()];

        const T centre = CENTRED && i < n ? x[i] : T(0);
        T sum = 0;
        for (bool goes_on = true; goes_on;) {
            T inputs[PER_LANE];
#pragma unroll
            for (int s = 0; s < PER_LANE; ++s)
                inputs[s] = row.columns[s] == NONE ? T(0) : x[row.columns[s]];
            __syncwarp();
#pragma unroll
            for (int s = 0; s < PER_LANE; ++s) {
                const int k = s * WARP + lane();
                terms[k + k / 16] = term(row.entries[s], inputs[s]);
            }
            __syncwarp();
            const int count =
                max(min(row.end - row.base, row.count) - (row.begin - row.base), I(0));
            const unsigned first = row.begin - row.base;
            row.begin += count;
            // The next batch is on its way while this one is added up.
            goes_on = __ballot_sync(ALL_LANES, row.begin < row.end) && next_batch(row);
#pragma unroll 4
            for (unsigned k = first; k != first + count; ++k)
                sum += terms[k + k / 16].about(centre);
        }

        if (piece_sums) sum += add_pieces<T>(row.first, row.end);
        return CENTRED ? sum + times(row.sum_of_entries, centre) : sum;
    }

    // For a long row, the sum of its pieces. The whole warp helps each such row.
    template <class T>
    __device__ T add_pieces(I begin, I end) const {
        T result = 0;
        for (unsigned rows = __ballot_sync(ALL_LANES, end - begin >= PIECE); rows;
             rows &= rows - 1) {
            follow_previous();
            const int owner = first_lane(rows);
            const T* sums = static_cast<const T*>(piece_sums) + from_lane(begin, owner) / PIECE;
            const int pieces = from_lane(end - begin, owner) / PIECE;
            T sum = 0;
#pragma unroll 4
            for (int piece = lane(); piece < pieces; piece += WARP) sum += sums[piece];
            sum = warp_reduce(sum);
            if (lane() == owner) result = sum;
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
#pragma unroll 4
        for (int k = lane(); k < count; k += WARP)
            sum += term(value(begin + k), x[column(begin + k)]).about(centre);
        sum = warp_reduce(sum);
        if (lane() == 0) static_cast<T*>(piece_sums)[begin / PIECE] = sum;
    }
};
