// Points of a grid, and linear interpolation along an axis. geometry.py explains the fields.
#pragma once
#include "precond/multigrid/grid/geometry.py"
#include "runtime/common.cuh"

struct Axis {
    Index size, periodic, rank, spacing, gap;
};

struct Grid {
    Axis axes[3];

    __device__ int size(int axis) const { return axes[axis].size; }
    __device__ int row(int x, int y, int z) const { return (z * size(1) + y) * size(0) + x; }

    __device__ void point_of(unsigned i, int (&point)[3]) const {
        const unsigned line = i / unsigned(size(0)), z = line / unsigned(size(1));
        point[0] = i - line * size(0), point[1] = line - z * size(1), point[2] = z;
    }

    __device__ int centre() const { return axes[2].rank - 1 + (size(2) > 1) + axes[2].periodic; }

    // The diagonal of the link from point i of an axis, one step in `way`; −1 if there is none.
    __device__ int diagonal_to(int axis, int i, int way) const {
        if (0 <= i + way && i + way < size(axis)) return centre() + way * axes[axis].rank;
        return axes[axis].periodic ? centre() - way * (axes[axis].rank + 1) : -1;
    }

    // How many rows further the other end of that link is.
    __device__ int step_to(int axis, int i, int way) const {
        const int stride = axis == 0 ? 1 : axis == 1 ? size(0) : size(0) * size(1);
        return stride * (0 <= i + way && i + way < size(axis) ? way : way * (1 - size(axis)));
    }
};

// A fine point lies `share` of the way from one coarse point to the next.
struct Place {
    int below, above;
    float share;
};

__device__ inline Place locate(const Axis& fine, const Axis& coarse, int i) {
    const int size = coarse.size, last = size - 2 + int(fine.periodic);
    if (size == int(fine.size) || size == 1) return {min(i, size - 1), min(i, size - 1), 0};
    if (i < 2 * last) return {i >> 1, (i >> 1) + 1, 0.5f * (i & 1)};
    const bool is_end = i == int(fine.size) - 1 && !fine.periodic;
    const float share = is_end ? 1 : float((i - 2 * last) * fine.spacing) / float(coarse.gap);
    return {last, fine.periodic ? 0 : last + 1, share};
}

// A fine point, how many steps beyond a coarse point it lies, and the weight that it gives that.
struct Tap {
    int i, side;
    float weight;
};

// Any k outside 0..TAPS has a weight of zero.
__device__ inline Tap tap(const Axis& fine, const Axis& coarse, int point, int k) {
    const int size = fine.size;
    if (int(coarse.size) == size) return {point, k, 1.f * (k == 0)};
    if (0 < point && point < int(coarse.size) - 2)  // far from the ends, as most are
        return {2 * point + k - 1, k - 1, k == 1 ? 1 : 0.5f * (k == 0 || k == 2)};
    int centre = point, behind = 0;
    if (1 < int(coarse.size)) {
        const bool is_end = point == (fine.periodic ? 0 : int(coarse.size) - 1);
        centre = is_end && point ? size - 1 : 2 * point, behind = is_end ? 2 : 1;
    }
    int i = centre - behind + k;
    if (i < 0 && coarse.periodic) i += size;
    if (i < 0 || i >= size) return {0, k - behind, 0};
    const auto [below, above, share] = locate(fine, coarse, i);
    return {i, k - behind, (below == point ? 1 - share : 0) + (above == point ? share : 0)};
}
