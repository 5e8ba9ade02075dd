// A visit to a small level in two launches instead of four. There a launch takes longer than its
// work, so these kernels spend threads freely and read the matrix before the previous one ends.
#include "sparse/formats/csr.cuh"
#include "sparse/rows.cuh"

template <class T>
constexpr bool IS_FLOAT = sizeof(T) == 4;

// One lane's share of a row, which `lanes` neighbouring lanes split between them. Past the row's
// end it has entries of zero, so that no branch stands between the loads of x.
template <class V>
struct Share {
    static constexpr int AT_ONCE = 8;
    int row, next, end, lanes;
    bool leads;
    int columns[AT_ONCE];
    V entries[AT_ONCE], sum_of_entries;

    __device__ Share(const Csr<V, int, true>& A, int row, bool counts, int lanes)
        : row(row), lanes(lanes), leads(counts && (lane() & (lanes - 1)) == 0) {
        next = A.indptr[row] + (lane() & (lanes - 1)), end = counts ? A.indptr[row + 1] : 0;
        sum_of_entries = leads ? A.row_sums[row] : V(0);
        load(A);
    }

    __device__ void load(const Csr<V, int, true>& A) {
#pragma unroll
        for (int s = 0; s < AT_ONCE; ++s, next += lanes) {
            columns[s] = next < end ? A.indices[next] : row;
            entries[s] = next < end ? A.values[next] : V(0);
        }
    }

    // The fetched entries' part of the centred product; input(s) is x at columns[s].
    template <class T, class Input>
    __device__ T multiply(T centre, Input input) const {
        T inputs[AT_ONCE], sum = 0;
#pragma unroll
        for (int s = 0; s < AT_ONCE; ++s) inputs[s] = input(s);
#pragma unroll
        for (int s = 0; s < AT_ONCE; ++s) sum += times(entries[s], inputs[s] - centre);
        return sum;
    }

    // This lane's part of b − A·x, from the fetched entries; and from all the others.
    template <class T>
    __device__ T residual(const T* x, const T* b) const {
        const T centre = x[row], own = b[row];
        const T links = multiply(centre, [&](int s) { return x[columns[s]]; });
        return (leads ? own : T(0)) - times(sum_of_entries, centre) - links;
    }
    template <class T>
    __device__ T rest(const Csr<V, int, true>& A, const T* x) {
        T sum = 0;
        while (next < end) load(A), sum -= multiply(x[row], [&](int s) { return x[columns[s]]; });
        return sum;
    }
};

// `residual` and then `load_product`. A team of threads takes one aggregate, and fetches two rounds
// of its members ahead, since the whole level waits for the largest one.
template <class V, class R, class T>
KERNEL_OF(BLOCK, IS_FLOAT<T> ? 3 : 1)
residual_and_restrict(Index n, Index lanes, Index team, Csr<V, int, 1> A, const int* starts,
                      const int* members, const T* x, const T* b, const R* diagonal, R weight,
                      T* coarse_b, T* coarse_x) {
    admit_next();
    const int item = min(thread_index(), n - 1), aggregate = item / int(team);
    const int place = item % int(team), stride = int(team) / int(lanes);
    const int first = starts[aggregate] + place / int(lanes), end = starts[aggregate + 1];
    const R step = weight * diagonal[aggregate];
    auto member = [&](int k) { return Share<V>(A, members[min(k, end - 1)], k < end, lanes); };
    Share<V> one = member(first), other = member(first + stride);
    follow_previous();
    T sum = one.residual(x, b) + other.residual(x, b);
    sum += one.rest(A, x) + other.rest(A, x);
#pragma unroll 1
    for (int k = first + 2 * stride; k < end; k += stride) {
        one = member(k);
        sum += one.residual(x, b), sum += one.rest(A, x);
    }
    sum = team_sum(sum, team);
    if (thread_index() < n && place == 0)
        coarse_b[aggregate] = sum, coarse_x[aggregate] = step * sum;
}

// `prolong` and then `sweep`. The corrected x is never stored.
template <class V, class R, class T>
KERNEL_OF(BLOCK, IS_FLOAT<T> ? 4 : 2)
prolong_and_sweep(Index n, Index lanes, Csr<V, int, 1> A, const int* labels, double over_correction,
                  const T* coarse, const T* x, const T* b, const R* diagonal, R weight,
                  double scale, const T* base, T* out) {
    admit_next();
    const int i = int(min(thread_index(), n - 1)) / int(lanes);
    Share<V> share(A, i, thread_index() < n, lanes);
    int aggregates[share.AT_ONCE];
    auto look_up = [&] {
#pragma unroll
        for (int s = 0; s < share.AT_ONCE; ++s) aggregates[s] = labels[share.columns[s]];
    };
    const R factor = over_correction, step = weight * diagonal[i], final_scale = scale;
    auto corrected = [&](int j, int label) {
        return x[j] + (label == NONE ? 0 : factor) * coarse[max(label, 0)];
    };
    auto input = [&](int s) { return corrected(share.columns[s], aggregates[s]); };
    look_up();
    const int label = labels[i];
    follow_previous();
    const T centre = corrected(i, label), bi = b[i], earlier = base ? base[i] : T(0);
    T product = share.multiply(centre, input) + times(share.sum_of_entries, centre);
    while (share.next < share.end)
        share.load(A), look_up(), product += share.multiply(centre, input);
    product = team_sum(product, lanes);
    if (share.leads) out[i] = earlier + final_scale * (centre + step * (bi - product));
}
