#include "runtime/common.cuh"

// Adds to the boundary rows of y their entries in other ranks' columns. `centred` is as in csr.cuh.
template <class V, class T>
KERNEL add_halo_terms(Index n, const int* rows, const int* indptr, const int* indices,
                      const V* values, bool centred, const T* halo, const T* x, T* y) {
    for (Index i : my_items(n)) {
        const T centre = centred ? x[rows[i]] : T(0);
        T sum = 0;
        for (int k = indptr[i]; k < indptr[i + 1]; ++k)
            sum += times(values[k], halo[indices[k]] - centre);
        y[rows[i]] += sum;
    }
}
