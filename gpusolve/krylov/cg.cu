// The vector work of conjugate gradients. Scalars stay on the device, and each thread works out
// alpha or beta from them for itself. `scaling` is a diagonal preconditioner, or null for none.
// Any other leaves a z that may be in single precision, and counts times `unit`.
#include "blas/level1/vector.cuh"
#include "krylov/monitor.cuh"

template <class Z>
__device__ Wide<Z> scaled(const Z* z, double unit, const double* scaling, Index i) {
    return (scaling ? scaling[i] : unit) * widen(z[i]);
}

// rᴴz and −qᴴz. Reads 3 vectors.
template <class Z, class T>
KERNEL_OF(BLOCK, MOST_BLOCKS)
inner_products(Index n, const Z* z, double unit, const double* scaling, const T* r, const T* q,
               Sum<double, 2> result) {
    take_turn();
    double sums[2] = {};
#pragma unroll 1
    for (Index i : my_items(n)) {
        const T zi = scaled(z, unit, scaling, i);
        sums[0] += real(conjugate(r[i]) * zi), sums[1] -= real(conjugate(q[i]) * zi);
    }
    result.finish(sums);
}

// p = z + beta·p. The last step's x += alpha·p happens here, where p is read anyway. Reads 3
// vectors and writes 2.
template <class Z, class T>
KERNEL update_direction(Index n, const double* monitor, const double* numerator,
                        const double* denominator, const double* rz, double* rho,
                        const double* deferred_alpha, const Z* z, double unit,
                        const double* scaling, T* x, T* p) {
    take_turn();
    const bool first = monitor[STEPS] == 0;
    const double beta = *numerator / *denominator, alpha = *deferred_alpha;
    if (stopped(monitor) && alpha == 0) return;
    if (thread_index() == 0) *rho = *rz;
    struct Triple {
        T x, z, p;
    };
    stream(
        n, [&](Index i) { return Triple{x[i], scaled(z, unit, scaling, i), p[i]}; },
        [&](Index i, Triple old) {
            if (alpha != 0) x[i] = old.x + alpha * old.p;
            p[i] = first ? old.z : old.z + beta * old.p;
        });
}

// r −= alpha·q, with the new rᴴ·scaling·r and ‖r‖². Reads 2 vectors and writes 1.
template <class T>
KERNEL update_residual(Index n, double* monitor, double sign, const double* rho, const double* pq,
                       double* old_rho, double* deferred_alpha, const T* q, const double* scaling,
                       const double* weights, T* r, LateSum<double, 2> result) {
    take_turn();
    const double numerator = *rho, denominator = *pq, alpha = numerator / denominator;
    const bool indefinite = sign != 0 && sign * denominator <= 0, idle = stopped(monitor);
    const bool fails = indefinite || alpha == 0 || !isfinite(alpha);
    if (thread_index() == 0) {
        *old_rho = numerator, *deferred_alpha = idle || fails ? 0 : alpha;
        if (fails && !idle)
            monitor[STATUS] = indefinite && numerator != 0 ? NOT_POSITIVE_DEFINITE : BREAKDOWN;
    }
    if (idle || fails) return;
    double sums[2] = {};
    stream(
        n, [&](Index i) { return Pair<T>{r[i] - alpha * q[i], T(scaling ? scaling[i] : 1)}; },
        [&](Index i, Pair<T> item) {
            sums[0] += real(item.y) * squared(item.x);
            sums[1] += weighted_square(item.x, weights, i);
            r[i] = item.x;
        });
    result.finish(sums);
}

// x with its deferred step.
template <class T>
KERNEL form_solution(Index n, const double* deferred_alpha, const T* x, const T* p, T* out) {
    for (Index i : my_items(n))
        out[i] = *deferred_alpha != 0 ? x[i] + *deferred_alpha * p[i] : x[i];
}
