#include "precond/multigrid/grid/links.cuh"
#include "precond/multigrid/parameters.py"
#include "runtime/reduction.cuh"

// The median of an axis's links at three inner points.
template <class V>
__device__ double usual_link(const Grid& grid, Links<V> A, double sign, const Index* probes,
                             int axis) {
    double found[3];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        int point[3];
        const int i = probes[k];
        grid.point_of(i, point);
        found[k] = fmax(-sign * A.at(grid.diagonal_to(axis, point[axis], -1), i),
                        -sign * A.at(grid.diagonal_to(axis, point[axis], 1), i));
    }
    return fmax(fmin(found[0], found[1]), fmin(fmax(found[0], found[1]), found[2]));
}

// Marks the rows that are free: not fixed by a strong ground, or by having no links. The results
// are each axis's usual link, the links between free rows that are far from it or where the grid
// has none, the fixed rows, and those of them inside the box. A fixed row that insulates a free one
// is a cut in the grid too. A negative ground counts as too many links.
template <class V>
KERNEL count_uneven(Index n, Grid grid, const V* values, const unsigned char* row_class,
                    const double* row_sums, double sign, Index first, Index second, Index third,
                    unsigned char* free, Sum<double, 6> result) {
    const Links<V> A = {values, row_class, n};
    const Index probes[] = {first, second, third};
    double usual[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) usual[axis] = usual_link(grid, A, sign, probes, axis);
    const double least = FIXING * 2 * (usual[0] + usual[1] + usual[2]);
    const int centre = grid.centre();
    auto is_free = [&](int i) { return sign * row_sums[i] < fmin(least, sign * A.at(centre, i)); };
    int uneven = 0, fixed = 0, inside = 0;
    for (Index i : my_items(n)) {
        int point[3];
        grid.point_of(i, point);
        const bool own = free[i] = is_free(i);
        bool is_outer = false;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis)
            is_outer |= grid.size(axis) > 2 && !grid.axes[axis].periodic &&
                        (point[axis] == 0 || point[axis] == grid.size(axis) - 1);
        fixed += !own, inside += !own && !is_outer,
            uneven += (MOST_UNEVEN + 1) * (sign * row_sums[i] < 0);
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            const int at = point[axis], rank = grid.axes[axis].rank;
            if (!own || grid.size(axis) == 1) continue;
            for (int way = -1; way <= 1; way += 2) {
                const int k = grid.diagonal_to(axis, at, way);
                const double a = -sign * A.at(k, i), weakest = WEAKEST_EVEN * usual[axis];
                if (k < 0 || (weakest < a && a < STRONGEST_EVEN * usual[axis])) continue;
                const bool is_rim = at + way == 0 || at + way == grid.size(axis) - 1;
                const bool insulates =
                    a + sign * row_sums[i] <= weakest && (!is_rim || grid.axes[axis].periodic);
                uneven += is_free(i + grid.step_to(axis, at, way)) ? way > 0 : insulates;
            }
            const bool is_last = at == grid.size(axis) - 1;
            if (is_last || grid.axes[axis].periodic)
                uneven += A.at(is_last ? centre + rank : centre - rank - 1, i) != 0;
        }
    }
    const bool once = thread_index() == 0;
    double totals[] = {once * usual[0], once * usual[1], once * usual[2],
                       1. * uneven,     1. * fixed,      1. * inside};
    result.finish(totals);
}
