// A matrix of H × W blocks (BSR). A team of lanes shares a row of blocks, a whole block to a lane.
// The values lie in planes, one for each place in a block, so that a team's loads coalesce. With
// IN_ROWS they are those of CSR instead, which then needs only one column index a block.
#pragma once
#include "runtime/common.cuh"

template <int HEIGHT, int WIDTH, int INNER = 1>
struct Sizes {
    static constexpr int H = HEIGHT, W = WIDTH, K = INNER;
};

// Where line r of block k, which is in row i, begins among CSR's values.
template <int H>
__device__ int place_in_rows(const int* indptr, int i, int k, int r) {
    const int begin = indptr[i], length = indptr[i + 1] - begin;
    return (begin * (H - 1) + r * length + k) * H;
}

// Each lane writes block k, unless k is negative. If it wrote its own numbers, each would be a
// transaction of its own; so the warp passes them through shared memory, a run at a time.
template <int H, int W, class V>
__device__ void store_blocks(V* blocks, int k, const double (&block)[H][W]) {
    constexpr int N = H * W, RUN = N * sizeof(V) < 72 ? N : 72 / sizeof(V), STRIDE = RUN | 1;
    __shared__ V staged[BLOCK / WARP][WARP * STRIDE];
    V* runs = staged[warp()];
#pragma unroll
    for (int first = 0; first < N; first += RUN) {
        __syncwarp();
#pragma unroll
        for (int s = first; s < first + RUN && s < N; ++s)
            runs[lane() * STRIDE + s - first] = block[s / W][s % W];
        __syncwarp();
#pragma unroll
        for (int step = 0; step < RUN; ++step) {
            const int owner = (step * WARP + lane()) / RUN, s = (step * WARP + lane()) % RUN;
            const Index theirs = from_lane(k, owner);
            if (theirs >= 0 && first + s < N)
                blocks[theirs * N + first + s] = runs[owner * STRIDE + s];
        }
    }
}

template <class V, int H, int W, bool IN_ROWS>
struct Blocks {
    const int *indptr, *indices;
    const V* values;
    Index size;       // the number of blocks
    Index columns;    // of x, interleaved; each has its own teams
    Index team_bits;  // a team has 2^team_bits lanes

    // Of the row from block `begin` to `end`, adds the products of this member's share to `sums`.
    template <class T>
    __device__ void multiply(int begin, int end, int member, const T* x, T (&sums)[H]) const {
        const V* row = values + (IN_ROWS ? begin * ((H - 1) * W) : 0);
#pragma unroll(H* W <= 9 ? 2 : 1)
        for (int k = begin + member; k < end; k += 1 << team_bits) {
            const T* inputs = x + unsigned(indices[k]) * W * unsigned(columns);
#pragma unroll
            for (int c = 0; c < W; ++c) {
                const T input = inputs[c * unsigned(columns)];
#pragma unroll
                for (int r = 0; r < H; ++r) {
                    const V* line = row + (IN_ROWS ? r * (end - begin) * W : r * W * size);
                    sums[r] += times(IN_ROWS ? line[k * W + c] : line[c * size + k], input);
                }
            }
        }
    }
};

// As in products.cuh, except that n counts the lanes of all teams.
template <class V, int H, int W, bool IN_ROWS, class T, class Use, class... Element>
__device__ void for_each_product(Index n, const Blocks<V, H, W, IN_ROWS>& A, const T* x, Use use,
                                 const Element*... vectors) {
    admit_next();
    const int team = 1 << A.team_bits, member = lane() & (team - 1);
    const unsigned columns = A.columns;
    for (Index item : my_items_by_warp(n)) {
        const unsigned task = item >> A.team_bits, node = columns == 1 ? task : task / columns;
        const unsigned column = task - node * columns;
        const int begin = item < n ? A.indptr[node] : 0, end = item < n ? A.indptr[node + 1] : 0;
        if (item == thread_index()) follow_previous();
        T sums[H] = {};
        for (int r = member; r - member < H; r += team) {
            const bool is_mine = item < n && r < H;
            const Index i = (node * H + r) * columns + column;
            [&](Element... elements) {
                if (r == member) {
                    A.multiply(begin, end, member, x + column, sums);
                    for (int distance = team / 2; distance > 0; distance /= 2)
#pragma unroll
                        for (T& sum : sums) sum += from_lane(sum, lane() ^ distance);
                }
                T mine = sums[0];  // an index that varies would take `sums` out of registers
#pragma unroll
                for (int other = 1; other < H; ++other) mine = r == other ? sums[other] : mine;
                if (is_mine) use(i, mine, elements...);
            }((vectors && is_mine ? vectors[i] : Element(0))...);
        }
    }
    if (thread_index() >= n) follow_previous();
}
