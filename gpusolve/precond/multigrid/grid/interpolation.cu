// Linear interpolation between two grids. A thread works on one of the interleaved columns.
#include "precond/multigrid/grid/geometry.cuh"

// b = Pᵀ·r, and x as in equation.cu.
template <class R, class T>
KERNEL restrict(Index n, Grid fine, Grid coarse, Index width, const unsigned char* free, const T* r,
                const R* diagonal, R weight, T* b, T* x) {
    admit_next();
    const unsigned columns = width, item = min(thread_index(), n - 1);
    const unsigned row = columns == 1 ? item : item / columns;
    int point[3];
    coarse.point_of(row, point);
    Tap taps[3][TAPS];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis)
#pragma unroll
        for (int k = 0; k < TAPS; ++k)
            taps[axis][k] = tap(fine.axes[axis], coarse.axes[axis], point[axis], k);
    const R step = weight * diagonal[item];
    r += item - row * columns;
    follow_previous();
    T sum = 0;
#pragma unroll
    for (const Tap& z : taps[2]) {
        if (z.weight == 0) continue;
        T values[TAPS][TAPS];  // all are asked for before any is used
#pragma unroll
        for (int ky = 0; ky < TAPS; ++ky)
#pragma unroll
            for (int kx = 0; kx < TAPS; ++kx) {
                const Tap y = taps[1][ky], along = taps[0][kx];
                const unsigned i = fine.row(along.i, y.i, z.i);
                const bool counts = y.weight != 0 && along.weight != 0 && (!free || free[i]);
                values[ky][kx] = counts ? r[i * columns] : T(0);
            }
#pragma unroll
        for (int ky = 0; ky < TAPS; ++ky) {
            T line = 0;
#pragma unroll
            for (int kx = 0; kx < TAPS; ++kx) line += R(taps[0][kx].weight) * values[ky][kx];
            sum += R(z.weight * taps[1][ky].weight) * line;
        }
    }
    if (thread_index() < n) b[item] = sum, x[item] = step * sum;
}

// Fine points 2k and 2k + 1 of an axis lie between the same two coarse ones.
struct Two {
    int first, count, ends[2];
    float shares[2];

    __device__ Two(const Axis& fine, const Axis& coarse, int k)
        : first(2 * k), count(min(2, int(fine.size) - first)) {
        const Place one = locate(fine, coarse, first);
        const Place other = locate(fine, coarse, first + count - 1);
        ends[0] = one.below, ends[1] = other.above;
        shares[0] = one.share, shares[1] = fine.size == coarse.size ? 1 : other.share;
    }
};

template <class T>
__device__ T between(T low, T high, float share) {
    return Real<T>(1 - share) * low + Real<T>(share) * high;
}

// x += P·correction. A thread takes a point in two lines of two planes, which share their loads.
template <class T>
KERNEL interpolate(Index n, Grid fine, Grid coarse, Index width, const unsigned char* free,
                   const T* correction, T* x) {
    admit_next();
    const unsigned columns = width, length = fine.size(0) * columns;
    const unsigned lines = (fine.size(1) + 1) / 2, planes = (fine.size(2) + 1) / 2;
    for (unsigned item : my_items(length * lines * planes)) {
        const unsigned line = item / length, plane = line / lines, place = item - line * length;
        const unsigned i = columns == 1 ? place : place / columns, column = place - i * columns;
        const Place along = locate(fine.axes[0], coarse.axes[0], i);
        const Two y(fine.axes[1], coarse.axes[1], line - plane * lines);
        const Two z(fine.axes[2], coarse.axes[2], plane);
        unsigned places[4];
        bool counts[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            const unsigned row = fine.row(i, y.first + k % 2, z.first + k / 2);
            places[k] = row * columns + column;
            counts[k] = k % 2 < y.count && k / 2 < z.count && (!free || free[row]);
        }
        follow_previous();
        T old[4], corners[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            const unsigned start = coarse.row(0, y.ends[k % 2], z.ends[k / 2]);
            auto at = [&](int i) { return correction[(start + i) * columns + column]; };
            old[k] = counts[k] ? x[places[k]] : T(0);
            corners[k] = between(at(along.below), at(along.above), along.share);
        }
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            const T low = between(corners[0], corners[1], y.shares[k % 2]);
            const T high = between(corners[2], corners[3], y.shares[k % 2]);
            if (counts[k]) x[places[k]] = old[k] + between(low, high, z.shares[k / 2]);
        }
    }
}
