#include "runtime/reduction.cuh"

// 1 if the arrays differ anywhere.
template <class Word>
KERNEL differ(Index n, const Word* first, const Word* second, Max<double, 1> result) {
    bool differs = false;
#pragma unroll 4
    for (Index i : my_items(n)) differs |= first[i] != second[i];
    result.finish(differs);
}
