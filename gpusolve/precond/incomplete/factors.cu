#include "sparse/products.cuh"

// One colour of a triangular solve: out = (b − A·x)·inverse_pivots, where x holds the colours
// before. The right-hand side is b, or if that is null, r[order]. Without pivots the diagonal is
// 1; with them the result is final, and also goes to z[order].
template <class Form, class W, class T>
KERNEL substitute(Index n, Form A, const T* x, const int* order, const T* r, const T* b,
                  const W* inverse_pivots, T* out, T* z) {
    for_each_product(
        n, A, x,
        [&](Index i, T ax, int row, T bi, W inverse) {
            const T rest = (b ? bi : r[row]) - ax;
            if (inverse_pivots)
                out[i] = z[row] = times(inverse, rest);
            else
                out[i] = rest;
        },
        order, b, inverse_pivots);
}
