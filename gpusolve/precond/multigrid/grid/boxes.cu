// A thread takes a box. Its loops are all unrolled, so that its corners stay in registers.
#include "precond/multigrid/grid/boxes.py"
#include "runtime/reduction.cuh"

struct Corners {
    int parts[CORNERS];  // the lowest corner of each one's part
    float sizes[CORNERS], links[3][CORNERS];

    // Joins parts a and b if the link between them weighs enough, as matching would weigh it.
    __device__ void join(int a, int b, float weakest) {
        float between = 0, size_a = 0, size_b = 0;
#pragma unroll
        for (int low = 0; low < CORNERS; ++low) {
            size_a += parts[low] == a ? sizes[low] : 0, size_b += parts[low] == b ? sizes[low] : 0;
#pragma unroll
            for (int axis = 0; axis < 3; ++axis) {
                const int p = parts[low], q = parts[low | 1 << axis];
                if (!(low >> axis & 1) && min(p, q) == a && max(p, q) == b)
                    between += links[axis][low];
            }
        }
        if (!(between / size_a + between / size_b >= weakest)) return;
#pragma unroll
        for (int& part : parts) part = part == b ? a : part;
    }
};

// Gives each row its leader, or −1 where `size` is 0, and counts the leaders and their members.
// Row 0 is point `skipped` of a grid with `lines` lines to a plane.
template <class V>
KERNEL split_boxes(Index n, Index line, Index lines, Index skipped, Index count, const int* indptr,
                   const int* indices, const V* values, const double* size, double sign,
                   double weakest, int* leaders, Sum<double, 2> result) {
    const unsigned wide = (line + 1) / 2, deep = (lines + 1) / 2;
    int aggregates = 0, members = 0;
    for (unsigned box : my_items(n)) {
        const int x = box % wide * 2, y = box / wide % deep * 2, z = box / wide / deep * 2;
        int rows[CORNERS];
        double sizes[CORNERS], largest = 0;
#pragma unroll
        for (int c = 0; c < CORNERS; ++c) {
            const int along = x + (c & 1), across = y + (c >> 1 & 1);
            const Index i = ((z + (c >> 2)) * lines + across) * line + along - skipped;
            rows[c] = along < line && across < lines && 0 <= i && i < count ? i : -1;
            sizes[c] = rows[c] < 0 ? 0 : size[i], largest = fmax(largest, sizes[c]);
        }
        const double unit = 1 / largest;  // only ratios count, and these fit single precision
        Corners corners = {};
#pragma unroll
        for (int c = 0; c < CORNERS; ++c) corners.parts[c] = c, corners.sizes[c] = unit * sizes[c];
#pragma unroll
        for (int c = 0; c < CORNERS - 1; ++c) {
            if (!(corners.sizes[c] > 0)) continue;
            for (int k = indptr[rows[c]], end = indptr[rows[c] + 1]; k < end; ++k)
#pragma unroll
                for (int axis = 0; axis < 3; ++axis) {
                    const int other = c | 1 << axis;
                    if (other != c && indices[k] == rows[other] && corners.sizes[other] > 0)
                        corners.links[axis][c] = -sign * unit * real(values[k]);
                }
        }
#pragma unroll
        for (int edge = 0; edge < 3 * CORNERS; ++edge) {
            const int axis = edge / CORNERS, c = edge % CORNERS;
            const int p = corners.parts[c], q = corners.parts[c | 1 << axis];
            if (corners.links[axis][c] > 0 && p != q) corners.join(min(p, q), max(p, q), weakest);
        }
#pragma unroll
        for (int c = 0; c < CORNERS; ++c) {
            if (rows[c] < 0) continue;
            const int part = corners.parts[c];
            const bool is_kept = !is_zero(sizes[c]);
            int leader = rows[c];
#pragma unroll
            for (int lower = 0; lower < c; ++lower) leader = part == lower ? rows[lower] : leader;
            leaders[rows[c]] = is_kept ? leader : -1;
            aggregates += is_kept && part == c, members += is_kept;
        }
    }
    double totals[] = {1. * aggregates, 1. * members};
    result.finish(totals);
}
