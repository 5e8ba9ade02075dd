#include "sparse/formats/diagonals.cuh"

// out = scale·(x + weight·diagonal·(b − A·x)); or b − A·x, if `diagonal` is null.
template <class Form, class R, class T, class Out>
KERNEL sweep_table(Index n, Form A, const T* x, const T* b, const R* diagonal, double weight,
                   double scale, Out* out) {
    admit_next();
    // At odd places: on a grid whose side is a power of two, round ones all lie on its walls.
    const unsigned one = 0.381966f * n, other = 0.707107f * n;
    const unsigned usual = A.row_class[one] == A.row_class[other] ? one : unsigned(0.577216f * n);
    const int usual_class = A.row_class[usual];
    const Real<T> factor = weight;
    const Real<Out> final_scale = scale;
    follow_previous();
    for (unsigned i : my_items(n)) {
        const typename Form::Row links = {{}, 0, A.row_class[i]};
        const unsigned alike = links.kind == usual_class ? usual : i;
        const T own = x[i];
        T rest = b[i];
        rest -= A.multiply(links, i, n, x) + times(A.row_sums[alike], own);
        if (diagonal) rest = own + factor * Real<T>(diagonal[alike]) * rest;
        out[i] = final_scale * Out(rest);
    }
}
