// One thread sums a coarse row from the fine rows that interpolate from it.
#include "precond/multigrid/grid/links.cuh"

// A tap, with the squared slopes of the coarse point's hat on the links behind and ahead of it.
struct Slopes : Tap {
    float squared[2];

    __device__ Slopes(const Axis& fine, const Axis& coarse, int point, int k)
        : Tap(tap(fine, coarse, point, k)) {
        const float behind = weight - tap(fine, coarse, point, k - 1).weight;
        const float ahead = weight - tap(fine, coarse, point, k + 1).weight;
        squared[0] = side <= 0 ? behind * behind : 0, squared[1] = side >= 0 ? ahead * ahead : 0;
    }
};

// Adds fine row i's part to the coarse row's sum and links. A link to a row that is not free
// counts as ground.
template <class V>
__device__ void add_row(const Grid& grid, Links<V> A, const unsigned char* free, int i,
                        double ground, const Slopes (&taps)[3], double& sum,
                        double (&links)[3][2]) {
    const auto row = A.row(i);
    double own[3][2];
#pragma unroll
    for (int k = 0; k < 6; ++k)
        own[k / 2][k % 2] = row[grid.diagonal_to(k / 2, taps[k / 2].i, k % 2 * 2 - 1)];
    if (free)
#pragma unroll
        for (int k = 0; k < 6; ++k) {
            double& a = own[k / 2][k % 2];
            const int step = a != 0 ? grid.step_to(k / 2, taps[k / 2].i, k % 2 * 2 - 1) : 0;
            if (!free[i + step]) ground -= a, a = 0;
        }
    sum += taps[0].weight * taps[1].weight * taps[2].weight * ground;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const Slopes along = taps[axis];
        const float across = taps[(axis + 1) % 3].weight * taps[(axis + 2) % 3].weight;
        const double mass = across * along.weight * (1 - along.weight) * ground;
        links[axis][0] += across * along.squared[0] * own[axis][0] + (along.side < 0 ? mass : 0);
        links[axis][1] += across * along.squared[1] * own[axis][1] + (along.side > 0 ? mass : 0);
    }
}

template <class V>
KERNEL coarse_stencil(Index n, Grid fine, Grid coarse, const V* values,
                      const unsigned char* row_class, const double* row_sums,
                      const unsigned char* free, double sign, double* coarse_values,
                      double* coarse_sums) {
    const Links<V> A = {values, row_class, fine.row(0, 0, fine.size(2))};
    for (Index row : my_items(n)) {
        int point[3];
        coarse.point_of(row, point);
        auto slopes = [&](int axis, int k) {
            return Slopes(fine.axes[axis], coarse.axes[axis], point[axis], k);
        };
        static_assert(TAPS == 4);
        const Slopes along[] = {slopes(0, 0), slopes(0, 1), slopes(0, 2), slopes(0, 3)};
        double sum = 0, links[3][2] = {};
#pragma unroll 1
        for (int kz = 0; kz < TAPS; ++kz) {
            const Slopes z = slopes(2, kz);
#pragma unroll 1
            for (int ky = 0; ky < TAPS && z.weight != 0; ++ky) {
                const Slopes y = slopes(1, ky);
                if (y.weight == 0) continue;
#pragma unroll
                for (const Slopes& x : along) {
                    const int i = fine.row(x.i, y.i, z.i);
                    if (x.weight != 0 && (!free || free[i]))
                        add_row(fine, A, free, i, row_sums[i], {x, y, z}, sum, links);
                }
            }
        }
        coarse_sums[row] = sum;
        for (int k = 0; k <= 2 * coarse.centre(); ++k) coarse_values[k * n + row] = 0;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis)
#pragma unroll
            for (int end = 0; end < 2; ++end) {
                const int k = coarse.diagonal_to(axis, point[axis], 2 * end - 1);
                if (k >= 0 && sign * links[axis][end] < 0)
                    coarse_values[k * n + row] = links[axis][end];
            }
    }
}
