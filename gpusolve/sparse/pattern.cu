// What the GPU derives from a pattern to balance its work.
#include "sparse/csr.cuh"
#include "sparse/rows.cuh"

// The row of every entry, for kernels that give each entry a thread.
KERNEL expand_rows(Index n, const int* indptr, int* rows) {
    reduce_rows<int>(n, indptr, [&](int&, Index i, Index k) { rows[k] = i; }, [](Index, int) {});
}

// Lists the pieces of the long rows in any order, as (row, piece, the long row's number). The list
// begins with two counts, of pieces and of long rows.
template <class I>
KERNEL list_pieces(Index n, const I* indptr, unsigned* list) {
    for (Index i : my_items(n)) {
        const unsigned pieces = (indptr[i + 1] - indptr[i]) / PIECE;
        if (pieces == 0) continue;
        unsigned *out = list + 3 * (1 + Index(atomicAdd(list, pieces))), hub = atomicAdd(list + 1, 1u);
        for (unsigned piece = 0; piece < pieces; ++piece, out += 3) out[0] = i, out[1] = piece, out[2] = hub;
    }
}

// `marks` starts as zeros, and gets the negative column by which csr.cuh finds each hub.
KERNEL mark_hubs(Index n, const unsigned* pieces, int* marks) {
    for (Index k : my_items(n)) marks[pieces[3 * k]] = -2 - int(pieces[3 * k + 2]);
}

KERNEL redirect_to_hubs(Index n, const int* marks, const int* indices, int* redirected) {
    for (Index k : my_items(n)) redirected[k] = marks[indices[k]] ? marks[indices[k]] : indices[k];
}

// One warp a piece.
template <class Form, class T, class I>
KERNEL sum_pieces(Index n, Form A, const T* x, const I* indices, const unsigned* pieces) {
    admit_next();
    for (Index item : my_items(n)) {
        const unsigned* piece = pieces + item / WARP * 3;
        A.sum_piece(piece[0], piece[1], piece[2], indices, x);
    }
}
