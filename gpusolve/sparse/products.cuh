#pragma once
#include "sparse/formats/blocks.cuh"
#include "sparse/formats/columns.cuh"
#include "sparse/formats/packed/groups.cuh"
#include "sparse/formats/packed/jagged.cuh"
#include "sparse/formats/packed/mirrored.cuh"

// The form of a product that other kernels have already worked out.
template <class V>
struct Computed {
    const V* product;

    template <class T>
    __device__ int fetch(Index, Index) const {
        return 0;
    }
    __device__ bool x_is_ready() const { return false; }
    __device__ V multiply(int, Index i, Index n, const V*) const {
        return i < n ? product[i] : V(0);
    }
};

// Calls use(i, (A·x)[i], vectors[i]...) for each of this thread's rows, whichever form A has.
// Loads are issued as early as they can be: the matrix's before the previous kernel has ended,
// and the vectors' before the product. A null vector reads as 0.
template <class Form, class T, class Use, class... Element>
__device__ void for_each_product(Index n, const Form& A, const T* x, Use use,
                                 const Element*... vectors) {
    admit_next();
    for (Index i : my_items_by_warp(n)) {
        auto row = A.template fetch<T>(i, n);
        if (i == thread_index() && !A.x_is_ready()) follow_previous();
        [&](Element... elements) {
            const T product = A.multiply(row, i, n, x);
            if (i < n) use(i, product, elements...);
        }((vectors && i < n ? vectors[i] : Element(0))...);
    }
    if (thread_index() >= n || A.x_is_ready()) follow_previous();
}
