#include "precond/multigrid/grid/links.cuh"
#include "precond/multigrid/parameters.py"
#include "runtime/reduction.cuh"

// The median of an axis's links at three inner points. One that lies in a hole is moved on.
template <class V>
__device__ double usual_link(const Grid& grid, Links<V> A, double sign, const Index* probes,
                             int axis) {
    if (grid.size(axis) == 1) return 0;
    double found[3] = {};
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        Index i = probes[k];
#pragma unroll 1
        for (int tries = 0; tries < PROBE_TRIES; ++tries) {
            int point[3];
            grid.point_of(i, point);
            found[k] = fmax(-sign * A.at(grid.diagonal_to(axis, point[axis], -1), i),
                            -sign * A.at(grid.diagonal_to(axis, point[axis], 1), i));
            if (found[k] != 0) break;
            i = (i + Index(PROBE_STEP * A.rows)) % A.rows;
        }
    }
    return fmax(fmin(found[0], found[1]), fmin(fmax(found[0], found[1]), found[2]));
}

// Marks the rows that are free: not fixed by a strong ground, or by having no links. The results:
// - each axis's usual link;
// - the links between free rows that are far from it, or where the grid has none. A negative ground
//   counts as too many;
// - the walls, which are fixed rows that insulate free ones, as their area over their thickness;
// - the fixed rows;
// - the sinks: fixed rows inside the box, and free ones with much more ground than the one before.
template <class V>
KERNEL count_uneven(Index n, Grid grid, const V* values, const unsigned char* row_class,
                    const double* row_sums, double sign, Index first, Index second, Index third,
                    Index before, Index after, unsigned char* free, Sum<double, 7> result) {
    const Links<V> A = {values, row_class, n};
    const Index probes[] = {first, second, third};
    double usual[3];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) usual[axis] = usual_link(grid, A, sign, probes, axis);
    const double least = FIXING * 2 * (usual[0] + usual[1] + usual[2]);
    // A ground matters once it conducts as well as the plane around it.
    const double draining = fmax(2 * sqrt(fabs(usual[0] * usual[1])), least / 8);
    const int centre = grid.centre();
    auto is_free = [&](int i) { return sign * row_sums[i] < fmin(least, sign * A.at(centre, i)); };
    // One over the thickness of the wall beside row i; 0 if that is thick, or has nothing behind it.
    auto thinness = [&](int axis, int at, int way, int i) -> float {
        const int size = grid.size(axis);
#pragma unroll 1
        for (int thickness = 0; thickness < THICK_WALL + size / THICK_WALL; ++thickness) {
            if (!grid.axes[axis].periodic && (at + way < 0 || at + way == size)) {
                i += way * grid.step_to(axis, 0, 1);
                return (before && i < 0) || (after && i >= n) ? 1.f / thickness : 0;
            }
            i += grid.step_to(axis, at, way), at = (at + way + size) % size;
            if (is_free(i)) return 1.f / thickness;
        }
        return 0;
    };
    int uneven = 0, fixed = 0, sinks = 0;
    float walls = 0;
    for (Index i : my_items(n)) {
        int point[3];
        grid.point_of(i, point);
        const auto row = A.row(i);
        const double ground = sign * row_sums[i];
        double links[3][2];
#pragma unroll
        for (int k = 0; k < 6; ++k)
            links[k / 2][k % 2] = -sign * row[grid.diagonal_to(k / 2, point[k / 2], k % 2 * 2 - 1)];
        const bool own = free[i] = is_free(i);
        bool is_outer = false;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis)
            is_outer |= grid.size(axis) > 2 && !grid.axes[axis].periodic &&
                        (point[axis] == 0 || point[axis] == grid.size(axis) - 1);
        fixed += !own, sinks += !own && !is_outer, uneven += (MOST_UNEVEN + 1) * (ground < 0);
        if (own && ground > draining && 1 < point[0] && point[0] < grid.size(0) - 2)
            sinks += ground - sign * row_sums[i - 1] > draining;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            const int at = point[axis], rank = grid.axes[axis].rank;
            if (!own || grid.size(axis) == 1) continue;
#pragma unroll
            for (int way = -1; way <= 1; way += 2) {
                const int k = grid.diagonal_to(axis, at, way);
                const double a = links[axis][way > 0], weakest = WEAKEST_EVEN * usual[axis];
                if (k < 0 || (weakest < a && a < STRONGEST_EVEN * usual[axis])) continue;
                if (is_free(i + grid.step_to(axis, at, way)))
                    uneven += way > 0;
                else if (a + ground <= weakest)
                    walls += thinness(axis, at, way, i) / 2;
            }
            const bool is_last = at == grid.size(axis) - 1;
            if (is_last || grid.axes[axis].periodic)
                uneven += row[is_last ? centre + rank : centre - rank - 1] != 0;
        }
    }
    const bool once = thread_index() == 0;
    double totals[] = {once * usual[0], once * usual[1], once * usual[2], 1. * uneven,
                       walls,           1. * fixed,      1. * sinks};
    result.finish(totals);
}
