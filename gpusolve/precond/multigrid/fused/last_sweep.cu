#include "runtime/reduction.cuh"
#include "sparse/products.cuh"

// `sweep` and then `inner_products` (cg.cu), with b in place of the r that it was rounded from.
template <class Form, class R, class T, class Q>
KERNEL_OF(BLOCK, RESIDENT<Form>)
sweep_with_dots(Index n, Form A, const T* x, const T* b, const R* diagonal, R weight, T* z,
                double unit, const Q* q, Sum<double, 2> result) {
    double sums[2] = {};
    for_each_product(
        n, A, x,
        [&](Index i, T ax, T xi, T bi, R s, Q qi) {
            const Q zi = widen(z[i] = xi + weight * s * (bi - ax));
            sums[0] += real(conjugate(widen(bi)) * zi), sums[1] -= real(conjugate(qi) * zi);
        },
        x, b, diagonal, q);
    sums[0] *= unit, sums[1] *= unit;
    result.finish(sums);
}
