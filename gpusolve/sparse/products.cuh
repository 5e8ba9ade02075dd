#pragma once
#include "sparse/diagonals.cuh"

// Calls use(i, (A·x)[i], vectors[i]...) for each of this thread's rows, whichever form A has.
// The vectors are read first, so that their wait overlaps the product's. A null one reads as 0.
template <class Form, class T, class Use, class... Element>
__device__ void for_each_product(Index n, const Form& A, const T* x, Use use, const Element*... vectors) {
    for (Index i : my_items_by_warp(n))
        [&](Element... elements) {
            const T product = A.row_product(i, n, x);
            if (i < n) use(i, product, elements...);
        }((vectors && i < n ? vectors[i] : Element(0))...);
}
