#include "runtime/reduction.cuh"
#include "sparse/entries.cuh"

// The largest |a[i,j] − conj(a[j,i])|, relative to the smaller of the two rows.
template <class V, class W>
KERNEL largest_asymmetry(Index n, Entries A, const V* values, bool is_sorted, const W* diagonal,
                         const double* others_size, Max<double, 1> result) {
    double largest = 0;
    for (Index k : my_items(n)) {
        const int i = A.rows[k], j = A.indices[k];
        if (i == j) continue;
        const int end = A.indptr[j + 1];
        int low = A.indptr[j], high = end;
        while (!is_sorted && low < end && A.indices[low] != i) ++low;
        while (is_sorted && low < high) {
            const int middle = low + (high - low) / 2;
            if (A.indices[middle] < i)
                low = middle + 1;
            else
                high = middle;
        }
        const W mirrored = low < end && A.indices[low] == i ? conjugate(widen(values[low])) : W(0);
        const double gap = magnitude(widen(values[k]) - mirrored);
        if (gap > 0) {
            const double size = fmin(magnitude(diagonal[i]) + others_size[i],
                                     magnitude(diagonal[j]) + others_size[j]);
            largest = fmax(largest, gap / size);
        }
    }
    result.finish(largest);
}
