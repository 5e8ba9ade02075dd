#include "precond/multigrid/fused/usual_rows.py"
#include "sparse/formats/diagonals.cuh"

// out = scale·(x + weight·diagonal·(b − A·x)); or b − A·x, if `diagonal` is null.
template <class Form, class R, class T, class Out>
KERNEL sweep_table(Index n, Form A, const T* x, const T* b, const R* diagonal, double weight,
                   double scale, Out* out) {
    admit_next();
    // At odd places: on a grid whose side is a power of two, round ones all lie on its walls.
    const unsigned a = 0.381966f * n, c = 0.707107f * n, last = n - 1;
    const unsigned usual = A.row_class[a] == A.row_class[c] ? a : unsigned(0.577216f * n);
    const int usual_kind = A.row_class[usual];
    const Real<T> factor = weight;
    follow_previous();
    const Index start = Index(blockIdx.x) * BLOCK * ROWS_AT_ONCE + threadIdx.x;
    for (unsigned first : Range{start, n, thread_count() * ROWS_AT_ONCE}) {
        T own[ROWS_AT_ONCE], rest[ROWS_AT_ONCE];
        typename Form::Row rows[ROWS_AT_ONCE];
#pragma unroll
        for (int k = 0; k < ROWS_AT_ONCE; ++k) {
            const unsigned i = min(first + k * BLOCK, last);
            rows[k].kind = A.row_class[i], rows[k].sum_of_entries = 0;
            own[k] = x[i], rest[k] = b[i];
        }
#pragma unroll
        for (int k = 0; k < ROWS_AT_ONCE; ++k) {
            const unsigned i = min(first + k * BLOCK, last);
            const unsigned alike = rows[k].kind == usual_kind ? usual : i;
            rest[k] -= A.multiply(rows[k], i, n, x) + times(A.row_sums[alike], own[k]);
            if (diagonal) rest[k] = own[k] + factor * Real<T>(diagonal[alike]) * rest[k];
        }
#pragma unroll
        for (int k = 0; k < ROWS_AT_ONCE; ++k)
            if (first + k * BLOCK < n) out[first + k * BLOCK] = Real<Out>(scale) * Out(rest[k]);
    }
}
