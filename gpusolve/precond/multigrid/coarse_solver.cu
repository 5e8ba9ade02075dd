// The coarsest level: its dense inverse, by Gauss-Jordan elimination on 32 × 32 tiles.
#include "precond/multigrid/coarse_solver.py"
#include "precond/multigrid/parameters.py"
#include "runtime/cuda/phases.cuh"

constexpr int ROWS = TILE * TILE / BLOCK;  // a thread has ROWS rows of one column

// Writes the matrix, times `unit`, over zeros. The rows that pad it to whole tiles, and empty
// rows, get 1 on the diagonal. `shift` raises the diagonal by that fraction.
template <class V, class W>
KERNEL fill_dense(Index n, Index size, const int* indptr, const int* indices, const V* values,
                  const W* row_sums, const int* grounded, double unit, double shift, W* dense) {
    const Index width = n / WARP;
    for (Index item : my_items(n)) {
        const Index i = item / WARP;
        W links = 0;
        if (i < size)
            for (int k = indptr[i] + lane(); k < indptr[i + 1]; k += WARP)
                if (indices[k] != i)
                    links += dense[i * width + indices[k]] = unit * widen(values[k]);
        const W diagonal = (i < size ? unit * row_sums[i] + W(grounded ? grounded[i] : 0) : W(0)) -
                           warp_reduce(links);
        if (lane() == 0) dense[i * width + i] = diagonal != W(0) ? (1 + shift) * diagonal : W(1);
    }
}

// Inverts the tile that the block holds in `mine`, and stores it. A pivot that is not positive
// drops its unknown. Only the pivot's row and column pass through shared memory.
template <class W>
__device__ void invert_tile(W (&mine)[ROWS], W* inverse) {
    __shared__ W pivot_rows[2][TILE], pivot_columns[2][TILE];
    const int first = warp() * ROWS, column = lane();
    for (int p = 0; p < TILE; ++p) {
        W *pivot_row = pivot_rows[p % 2], *pivot_column = pivot_columns[p % 2];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (first + r == p) pivot_row[column] = mine[r];
            if (column == p) pivot_column[first + r] = mine[r];
        }
        __syncthreads();
        const W reciprocal = real(pivot_row[p]) > 0 ? W(1) / pivot_row[p] : W(0);
        const W scaled = column == p ? reciprocal : reciprocal * pivot_row[column];
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            mine[r] = first + r == p
                          ? scaled
                          : (column == p ? W(0) : mine[r]) - pivot_column[first + r] * scaled;
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) inverse[(first + r) * TILE + column] = mine[r];
}

// A thread's share of a tile of a matrix.
template <class W>
struct Tiles {
    W* data;
    Index width;
    __device__ W& at(Index row_tile, Index column_tile, int r) const {
        return data[(row_tile * TILE + warp() * ROWS + r) * width + column_tile * TILE + lane()];
    }
};

// sums += factor·left·right
template <class W>
__device__ void multiply_tiles(double factor, const W (&left)[TILE][TILE],
                               const W (&right)[TILE][TILE], W (&sums)[ROWS]) {
#pragma unroll
    for (int m = 0; m < TILE; ++m) {
        const W scaled = factor * right[m][lane()];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) sums[r] += left[warp() * ROWS + r][m] * scaled;
    }
}

// Eliminates tile column k from some tiles of column J, given the inverse of the pivot tile.
// Calls use(I, share) with this thread's share of each new tile.
template <class W, class Use>
__device__ void eliminate(Tiles<W> in, const W* pivot, int k, int J, Range row_tiles, Use use) {
    __shared__ W left[TILE][TILE], right[TILE][TILE];
    const int first = warp() * ROWS;
    W pivot_row[ROWS] = {};
    __syncthreads();
    for (int r = 0; r < ROWS; ++r) {
        left[first + r][lane()] = pivot[(first + r) * TILE + lane()];
        right[first + r][lane()] = J == k ? W(first + r == lane()) : in.at(k, J, r);
    }
    __syncthreads();
    multiply_tiles(1, left, right, pivot_row);
    __syncthreads();
    for (int r = 0; r < ROWS; ++r) right[first + r][lane()] = pivot_row[r];
    for (int I : row_tiles) {
        W mine[ROWS];
        __syncthreads();
        for (int r = 0; r < ROWS; ++r) {
            left[first + r][lane()] = in.at(I, k, r);
            mine[r] = I == k ? pivot_row[r] : J == k ? W(0) : in.at(I, J, r);
        }
        __syncthreads();
        if (I != k) multiply_tiles(-1, left, right, mine);
        use(I, mine);
    }
}

// Each step writes the other of two matrices. The slowest job is the next pivot's inverse, so it
// has a block of its own. `pivots` has room for two tiles.
template <class W>
KERNEL invert_dense(Index n, Index width, W* dense, W* other, W* pivots, Barrier barrier) {
    const int tiles = width / TILE;
    if (blockIdx.x == 0) {
        W mine[ROWS];
        for (int r = 0; r < ROWS; ++r) mine[r] = Tiles<W>{dense, width}.at(0, 0, r);
        invert_tile(mine, pivots);
    }
    for (int k = 0; k < tiles; ++k) {
        barrier.wait();
        const Tiles<W> in{k % 2 ? other : dense, width}, out{k % 2 ? dense : other, width};
        W *pivot = pivots + k % 2 * TILE * TILE, *next_pivot = pivots + (k + 1) % 2 * TILE * TILE;
        for (int job : Range{blockIdx.x, n / BLOCK, gridDim.x}) {
            const int top = job ? (job - 1) / tiles * TILES_PER_BLOCK : k + 1;
            const Range row_tiles = {top, min(top + (job ? TILES_PER_BLOCK : 1), tiles), 1};
            const int J = job ? (job - 1) % tiles : k + 1;
            if (J == tiles) continue;
            eliminate(in, pivot, k, J, row_tiles, [&](int I, W(&mine)[ROWS]) {
                if (job == 0) return invert_tile(mine, next_pivot);
                for (int r = 0; r < ROWS; ++r) out.at(I, J, r) = mine[r];
            });
        }
    }
}

// x = scale·inverse·b, one warp a row. The row is read before b is ready.
template <class W, class T, class Out>
KERNEL_OF(BLOCK, 1)
apply_inverse(Index n, Index width, const W* inverse, double scale, const T* b, Out* x) {
    constexpr int PER_THREAD = LARGE_DENSE / WARP;
    const int size = n / WARP, i = thread_index() / WARP;
    admit_next();
    W row[PER_THREAD];
#pragma unroll
    for (int k = 0, j = lane(); k < PER_THREAD; ++k, j += WARP)
        row[k] = i < size && j < size ? inverse[i * width + j] : W(0);
    follow_previous();
    T inputs[PER_THREAD];
    Wide<T> sums[4] = {};
#pragma unroll
    for (int k = 0, j = lane(); k < PER_THREAD; ++k, j += WARP) inputs[k] = j < size ? b[j] : T(0);
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) sums[k % 4] += times(row[k], widen(inputs[k]));
    const Wide<T> sum = warp_reduce((sums[0] + sums[1]) + (sums[2] + sums[3]));
    if (lane() == 0 && i < size) x[i] = Out(scale * sum);
}

// The same for interleaved columns, one block a row. Teams of `columns` threads share its entries.
template <class W, class T, class Out>
KERNEL apply_to_columns(Index n, Index columns, Index width, const W* inverse, double scale,
                        const T* b, Out* x) {
    __shared__ Wide<T> sums[BLOCK];
    take_turn();
    const int size = n / BLOCK, i = blockIdx.x, teams = BLOCK / columns;
    const int team = threadIdx.x / columns, column = threadIdx.x % columns;
    Wide<T> sum = 0;
#pragma unroll 8
    for (int j = team < teams ? team : size; j < size; j += teams)
        sum += times(inverse[i * width + j], widen(b[j * columns + column]));
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (team != 0 || i >= size) return;
    for (int other = 1; other < teams; ++other) sum += sums[other * columns + column];
    x[i * columns + column] = Out(scale * sum);
}
