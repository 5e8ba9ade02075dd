#include "precond/multigrid/nodal/finest.py"
#include "sparse/entries.cuh"

// Writes unit·A into blocks of zeros, without the links of rows that are not free.
template <class V>
KERNEL gather_blocks(Index n, const int* indptr, const int* indices, const V* values, double unit,
                     const unsigned char* is_free, Index size, const int* slots,
                     const int* block_indptr, const int* block_indices, double* blocks) {
    const unsigned height = size;
    for (Index item : my_items(n)) {
        const int i = item / LANES_A_ROW, node = slots[i] / height, r = slots[i] % height;
        const int begin = block_indptr[node], end = block_indptr[node + 1];
        for (int k = indptr[i] + item % LANES_A_ROW; k < indptr[i + 1]; k += LANES_A_ROW) {
            const int j = indices[k], slot = slots[j];
            const Index block = lower_bound(block_indices, begin, end, slot / height);
            const bool is_kept = j == i || (is_free[i] && is_free[j]);
            blocks[(block * height + r) * height + slot % height] = is_kept ? unit * values[k] : 0;
        }
    }
}

KERNEL gather_vectors(Index n, Index count, const int* rows, const unsigned char* is_free,
                      const double* vectors, double* out) {
    for (Index item : my_items(n)) {
        const int i = rows[item / count];
        out[item] = i >= 0 && is_free[i] ? vectors[i * count + item % count] : 0;
    }
}

// b = L⁻¹·r, node by node
template <class W, class T>
KERNEL scale_inwards(Index n, Index size, Index columns, const int* rows, const double* factors,
                     const W* r, T* b) {
    take_turn();
    for (Index item : my_items(n)) {
        const unsigned slot = unsigned(item) / unsigned(columns), own = slot % unsigned(size);
        const Index column = item - slot * columns;
        W total = 0;
#pragma unroll 3
        for (int c = 0; c <= own; ++c) {
            const int i = rows[slot - own + c];
            total += factors[slot * size + c] * (i >= 0 ? r[i * columns + column] : W(0));
        }
        b[item] = T(total);
    }
}

// z = unit·L⁻ᵀ·x, row by row
template <class T, class W>
KERNEL scale_outwards(Index n, Index size, Index columns, const int* slots, const double* factors,
                      const double* unit, const T* x, W* z) {
    take_turn();
    for (Index item : my_items(n)) {
        const unsigned i = unsigned(item) / unsigned(columns), slot = slots[i];
        const Index own = slot % unsigned(size), column = item - i * columns;
        W total = 0;
#pragma unroll 3
        for (Index below = slot; below < slot - own + size; ++below)
            total += factors[below * size + own] * W(x[below * columns + column]);
        z[item] = *unit * total;
    }
}
