#include "precond/multigrid/grid/geometry.cuh"

// A stencil's links as CSR, with an entry for each diagonal in every row.
KERNEL list_links(Index n, Grid grid, const double* values, int* indptr, int* indices,
                  double* entries) {
    const int count = 2 * grid.centre() + 1;
    for (Index i : my_items(n + 1)) indptr[i] = i * count;
    for (Index i : my_items(n)) {
        int point[3];
        grid.point_of(i, point);
        for (int k = 0; k < count; ++k)
            indices[i * count + k] = i, entries[i * count + k] = values[k * n + i];
#pragma unroll
        for (int axis = 0; axis < 3; ++axis)
            for (int way = -1; way <= 1; way += 2)
                if (const int k = grid.diagonal_to(axis, point[axis], way); k >= 0)
                    indices[i * count + k] += grid.step_to(axis, point[axis], way);
    }
}
