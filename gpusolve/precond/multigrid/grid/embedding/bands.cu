#include "sparse/entries.cuh"

// Appends (i, j, entry, whether it is wide) to a list, whose first row is its length. A full list
// ends the search.
KERNEL list_bands(Index n, const int* indptr, const int* indices, Index room, int* list) {
    const Entries A = {indptr, indices, nullptr};
    auto follows = [&](int i) { return i < n && A.find(i, i - 1, true) >= 0; };
    auto repeats = [&](int i, int j) { return follows(i) && follows(j); };
    auto append = [&](int i, int j, int k, bool is_wide) {
        const int place = atomicAdd(list, 1) + 1;
        int* out = list + 4 * Index(place);
        if (place < room) out[0] = i, out[1] = j, out[2] = k, out[3] = is_wide;
    };
    in_step(n, [&](int i) {
        if (*static_cast<volatile int*>(list) >= room) return;
        if (!follows(i)) append(i, i, 0, false);
        for (int k = indptr[i]; k < indptr[i + 1] && indices[k] < i - 1; ++k) {
            const int j = indices[k];
            if (!repeats(i, j) || A.find(i - 1, j - 1, true) < 0)
                append(i, j, k, repeats(i + 1, j + 1) && A.find(i + 1, j + 1, true) >= 0);
        }
    });
}
