// The product with a matrix, alone and fused with what usually follows it.
#include "runtime/reduction.cuh"
#include "sparse/products.cuh"

// y = A·x
template <class Form, class T>
KERNEL product(Index n, Form A, const T* x, T* y) {
    for_each_product(n, A, x, [&](Index i, T ax) { y[i] = ax; });
}

// y = A·x and the inner product of w and y, which saves reading y again.
template <class Form, class T, class AnySum>
KERNEL_OF(BLOCK, RESIDENT<Form>)
product_dot(Index n, Form A, const T* x, T* y, const T* w, AnySum result) {
    T sum = 0;
    for_each_product(
        n, A, x, [&](Index i, T ax, T wi) { y[i] = ax, sum += conjugate(wi) * ax; }, w);
    result.finish(sum);
}

// r = b − A·x
template <class Form, class T>
KERNEL_OF(BLOCK, RESIDENT<Form>)
residual(Index n, Form A, const T* x, const T* b, T* r) {
    for_each_product(n, A, x, [&](Index i, T ax, T bi) { r[i] = bi - ax; }, b);
}

// The pieces of long rows, ahead of a product (csr.cuh). One warp a piece.
template <class Form, class T>
KERNEL sum_pieces(Index n, Form A, const T* x, const unsigned* pieces) {
    admit_next();
    for (Index item : my_items(n))
        A.sum_piece(pieces[item / WARP * 2], pieces[item / WARP * 2 + 1], x);
}
