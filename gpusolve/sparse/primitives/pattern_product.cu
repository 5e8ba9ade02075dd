// Row i of the product's pattern merges the rows of Y that row i of X names.
#include "sparse/primitives/pattern_product.py"
#include "sparse/primitives/scan.cuh"

constexpr int WORDS = 4, WINDOW = WORDS * WARP * 32;  // a lane reads WORDS words of the window
constexpr int BEYOND_ALL = 0x7fffffff;

struct Least {
    __device__ int operator()(int a, int b) const { return min(a, b); }
};

// Each way to merge a row returns its length, and writes its sorted columns unless `out` is null.
struct Factors {
    const int *x_indptr, *x_indices, *y_indptr, *y_indices, *names;

    __device__ int column(int entry) const {
        return names ? names[y_indices[entry]] : y_indices[entry];
    }

    // One thread, by insertion in registers. Returns −1 if the row is too much for that.
    __device__ int by_thread(Index i, int* out) const {
        int held[MOST_HELD], visits = x_indptr[i + 1] - x_indptr[i], length = 0;
#pragma unroll
        for (int& each : held) each = BEYOND_ALL;
        for (int k = x_indptr[i]; k < x_indptr[i + 1]; ++k) {
            const int row = x_indices[k];
            if (row < 0) continue;
            const int first = y_indptr[row], stop = y_indptr[row + 1];
            if (stop - first > 3 * FEW_VISITS - visits) return -1;
            visits += stop - first;
            for (int entry = first; entry < stop; ++entry) {
                int j = column(entry);
                if (j < 0) continue;
#pragma unroll
                for (int& each : held) {
                    const int larger = each == j ? BEYOND_ALL : max(each, j);
                    each = min(each, j), j = larger;
                }
                if (j != BEYOND_ALL) return -1;
            }
        }
#pragma unroll
        for (int s = 0; s < MOST_HELD; ++s) {
            length += held[s] != BEYOND_ALL;
            if (out && held[s] != BEYOND_ALL) out[s] = held[s];
        }
        return length;
    }

    // A warp marks the columns in a window of bits, and then moves the window to the least column
    // beyond it. So no table can overflow. A `team` of lanes shares each row of Y.
    __device__ int by_warp(Index i, int team, int* out) const {
        __shared__ unsigned windows[BLOCK / WARP][WORDS * WARP];
        unsigned *window = windows[warp()], *mine = window + lane() * WORDS;
        const int begin = x_indptr[i] + lane() / team, end = x_indptr[i + 1], teams = WARP / team;
        int length = 0;
        for (int low = 0; low != BEYOND_ALL;) {
            for (int w = 0; w < WORDS; ++w) mine[w] = 0;
            __syncwarp();
            int next = BEYOND_ALL;
            for (int k = begin; k < end; k += teams) {
                const int row = x_indices[k];
                if (row < 0) continue;
                const int stop = y_indptr[row + 1];
                for (int entry = y_indptr[row] + lane() % team; entry < stop; entry += team) {
                    const int j = column(entry);
                    if (j < low) continue;
                    if (j - low < WINDOW)
                        atomicOr(window + (j - low) / 32, 1u << (j - low) % 32);
                    else
                        next = min(next, j);
                }
            }
            __syncwarp();
            int own = 0;
            for (int w = 0; w < WORDS; ++w) own += __popc(mine[w]);
            if (__ballot_sync(ALL_LANES, own)) {
                const int so_far = warp_scan(own);
                for (int w = 0, place = length + so_far - own; out && own && w < WORDS; ++w)
                    for (unsigned bits = mine[w]; bits; bits &= bits - 1)
                        out[place++] = low + (lane() * WORDS + w) * 32 + __ffs(bits) - 1;
                length += from_lane(so_far, WARP - 1);
            }
            low = warp_reduce(next, Least());
        }
        return length;
    }
};

// If `indices` is null, these only write each row's length to `indptr`.
KERNEL merge_rows(Index n, Index team, Factors factors, int* indptr, int* indices) {
    for (Index item : my_items(n)) {
        const Index i = item / WARP;
        const int length = factors.by_warp(i, team, indices ? indices + indptr[i] : nullptr);
        if (!indices && lane() == 0) indptr[i] = length;
    }
}

// A thread takes a row, and leaves a long one to its warp.
KERNEL merge_short_rows(Index n, Index team, Factors factors, int* indptr, int* indices) {
    auto room = [&](Index i) { return indices ? indices + indptr[i] : nullptr; };
    for (Index i : my_items_by_warp(n)) {
        int length = i < n ? factors.by_thread(i, room(i)) : 0;
        for (unsigned left = __ballot_sync(ALL_LANES, length < 0); left; left &= left - 1) {
            const Index row = i - lane() + first_lane(left);
            const int found = factors.by_warp(row, team, room(row));
            if (row == i) length = found;
        }
        if (!indices && i < n) indptr[i] = length;
    }
}

KERNEL find_starts(Index n, const int* lengths, int* starts, Barrier barrier) {
    scan(n, [&](Index i) { return lengths[i]; }, starts, barrier);
}
