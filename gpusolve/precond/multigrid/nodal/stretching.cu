#include "precond/multigrid/nodal/parameters.py"
#include "runtime/reduction.cuh"

// The results are the sum of the nodes' stretches, and the number of nodes that are pulled.
KERNEL find_pulls(Index n, Index size, const double* blocks, const int* indptr, const int* indices,
                  float* pulls, float* strongest, Sum<double, 2> result) {
    double sums[2] = {};
    in_step(n, [&](Index i) {
        float most = 0, against = 0;
        for (int k = indptr[i]; k < indptr[i + 1]; ++k) {
            float trace = 0;
            for (int r = 0; r < size; ++r) trace += float(blocks[(k * size + r) * size + r]);
            const float pull = pulls[k] = indices[k] == i ? 0 : -trace / size;
            most = fmax(most, pull), against += fmax(-pull, 0.f);
        }
        strongest[i] = most, sums[0] += most + 2 * against, sums[1] += most > 0;
    });
    result.finish(sums);
}

KERNEL compare_pulls(Index n, const int* indptr, const int* indices, float* pulls,
                     const float* strongest) {
    in_step(n, [&](Index i) {
        for (int k = indptr[i]; k < indptr[i + 1]; ++k) {
            const float most = fmax(strongest[i], strongest[indices[k]]);
            if (pulls[k] != 0) pulls[k] = fmax(most > 0 ? pulls[k] / most : 0, float(LEAST_PULL));
        }
    });
}
