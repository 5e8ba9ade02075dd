#include "sparse/products.cuh"

// out = base + scale·(x + weight·diagonal·(b − A·x)); base may be null.
template <class Form, class R, class T, class Out>
KERNEL_OF(BLOCK, RESIDENT<Form>)
sweep(Index n, Form A, const T* x, const T* b, const R* diagonal, R weight, double scale,
      const T* base, Out* out) {
    for_each_product(
        n, A, x,
        [&](Index i, T ax, T xi, T bi, R s, T earlier) {
            out[i] = Out(earlier) + Real<Out>(scale) * Out(xi + weight * s * (bi - ax));
        },
        x, b, diagonal, base);
}
