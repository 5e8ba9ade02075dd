// Extends a basis by one vector in two passes over it. arnoldi.py gives the formulas. In step j
// the basis has j + 1 vectors; kernels read j from the monitor, so one graph serves every step.
#include "blas/vector.cuh"
#include "krylov/monitor.cuh"

constexpr int TILE = BLOCK * IN_FLIGHT;

// A block's tile of the inner products of each basis vector, and last of w itself, with w and with
// the newest basis vector. Those two wait in shared memory while each warp reads other vectors.
template <class T>
KERNEL tile_overlaps(Index n, const double* monitor, const T* basis, const T* w, T* partials) {
    __shared__ T tiles[2][TILE];
    take_turn();
    if (stopped(monitor)) return;
    const Index j = monitor[STEPS], first = Index(blockIdx.x) * TILE;
    const int length = min(n - first, Index(TILE));
    for (int k = threadIdx.x; k < length; k += BLOCK)
        tiles[0][k] = w[first + k], tiles[1][k] = basis[j * n + first + k];
    __syncthreads();
    for (Index row = warp(); row <= j + 1; row += BLOCK / WARP) {
        const T* vector = (row <= j ? basis + row * n : w) + first;
        T with_w = 0, with_newest = 0;
#pragma unroll 8
        for (int k = lane(); k < length; k += WARP) {
            const T element = conjugate(vector[k]);
            with_w += element * tiles[0][k], with_newest += element * tiles[1][k];
        }
        with_w = warp_reduce(with_w), with_newest = warp_reduce(with_newest);
        T* out = partials + 2 * (row * gridDim.x + blockIdx.x);
        if (lane() == 0) out[0] = with_w, out[1] = with_newest;
    }
}

// One block a basis vector.
template <class T>
KERNEL add_tiles(Index n, const double* monitor, Index tiles, const T* partials, T* overlaps) {
    take_turn();
    const Index row = blockIdx.x;
    if (stopped(monitor) || row > monitor[STEPS] + 1) return;
    T sums[2] = {};
#pragma unroll 4
    for (Index tile = threadIdx.x; tile < tiles; tile += BLOCK)
        for (int k = 0; k < 2; ++k) sums[k] += partials[2 * (row * tiles + tile) + k];
    block_reduce(sums, Plus());
    if (threadIdx.x == 0) overlaps[2 * row] = sums[0], overlaps[2 * row + 1] = sums[1];
}

// h = (I − skew)·Vᴴw, for the normalised basis V, and last ‖w‖. One block does it.
template <class T>
KERNEL project(Index n, const double* monitor, Index width, const double* sizes, T* overlaps,
               T* skew, T* h) {
    take_turn();
    if (stopped(monitor)) return;
    const Index j = monitor[STEPS];
    for (Index i : Range{threadIdx.x, j + 1, BLOCK}) {
        const T cosine = i < j ? overlaps[2 * i + 1] / (sizes[i] * sizes[j]) : T(0);
        skew[i * width + j] = cosine, skew[j * width + i] = conjugate(cosine);
        overlaps[2 * i] = overlaps[2 * i] / sizes[i];
    }
    __syncthreads();
    for (Index i : Range{threadIdx.x, j + 1, BLOCK}) {
        T sum = overlaps[2 * i];
#pragma unroll 8
        for (Index k = 0; k <= j; ++k) sum -= conjugate(skew[k * width + i]) * overlaps[2 * k];
        h[i] = sum, overlaps[2 * i + 1] = sum / sizes[i];
    }
    if (threadIdx.x == 0) h[j + 1] = T(sqrt(real(overlaps[2 * j + 2])));
}

// The next basis vector, (w − V·h) / ‖w‖, and its squared norm. `scaled` becomes scaling times it.
template <class T>
KERNEL extend(Index n, const double* monitor, const T* overlaps, const T* h, const T* w,
              const double* scaling, T* basis, T* scaled, Sum<double, 1> result) {
    take_turn();
    if (stopped(monitor)) return;
    const Index j = monitor[STEPS];
    const double size = real(h[j + 1]), shrink = size > 0 ? 1 / size : 0;
    double sum = 0;
    for (Index i : my_items(n)) {
        T rest = w[i];
#pragma unroll 8
        for (Index k = j; k >= 0; --k) rest -= overlaps[2 * k + 1] * basis[k * n + i];
        rest = shrink * rest, sum += squared(rest);
        basis[(j + 1) * n + i] = rest, scaled[i] = scaling ? scaling[i] * rest : rest;
    }
    result.finish(sum);
}
