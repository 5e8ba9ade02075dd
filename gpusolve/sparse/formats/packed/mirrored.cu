#include "sparse/formats/packed/bfloat.cuh"

template <class V>
KERNEL round_to_bfloat(Index n, const V* values, double unit, unsigned short* rounded) {
#pragma unroll 4
    for (Index k : my_items(n)) rounded[k] = to_bfloat(unit * values[k]);
}
