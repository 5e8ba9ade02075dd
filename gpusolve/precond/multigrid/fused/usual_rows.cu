#include "precond/multigrid/fused/usual_rows.py"
#include "sparse/formats/diagonals.cuh"

// out = scale·(x + weight·diagonal·(b − A·x)); or b − A·x, if the weight is 0.
template <class Form, class R, class T, class Out>
KERNEL sweep_table(Index n, Form A, const T* x, const T* b, const R* diagonal, R weight,
                   double scale, Out* out) {
    admit_next();
    // At odd places: on a grid whose side is a power of two, round ones all lie on its walls.
    const unsigned one = 0.381966f * n, other = 0.707107f * n;
    const unsigned usual = A.row_class[one] == A.row_class[other] ? one : unsigned(0.577216f * n);
    const int usual_class = A.row_class[usual];
    const unsigned first = blockIdx.x * BLOCK * ROWS_AT_ONCE + threadIdx.x, last = n - 1;
    follow_previous();
    T own[ROWS_AT_ONCE], rest[ROWS_AT_ONCE];
    typename Form::Row links[ROWS_AT_ONCE] = {};
#pragma unroll
    for (int k = 0; k < ROWS_AT_ONCE; ++k) {
        const unsigned i = min(first + k * BLOCK, last);
        links[k].kind = A.row_class[i], own[k] = x[i], rest[k] = b[i];
    }
#pragma unroll
    for (int k = 0; k < ROWS_AT_ONCE; ++k) {
        const unsigned i = min(first + k * BLOCK, last);
        const unsigned alike = links[k].kind == usual_class ? usual : i;
        rest[k] -= A.multiply(links[k], i, n, x) + times(A.row_sums[alike], own[k]);
        if (weight != 0) rest[k] = own[k] + Real<T>(weight * diagonal[alike]) * rest[k];
    }
#pragma unroll
    for (int k = 0; k < ROWS_AT_ONCE; ++k)
        if (first + k * BLOCK < n) out[first + k * BLOCK] = Real<Out>(scale) * Out(rest[k]);
}
