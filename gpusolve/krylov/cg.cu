// The vector work of conjugate gradients. Scalars stay on the device, and each thread works out
// alpha or beta from them for itself. `scaling` is a diagonal preconditioner, or null for none.
#include "blas/vector.cuh"
#include "krylov/monitor.cuh"

template <class T>
__device__ T scaled(T r, const double* scaling, Index i) { return scaling ? scaling[i] * r : r; }

// rᴴz and −qᴴz, the numerators of alpha and of flexible beta. Reads 3 vectors.
template <class T>
KERNEL align(Index n, const T* z, const double* scaling, const T* r, const T* q, Sum<double, 2> result) {
    take_turn();
    double sums[2] = {};
    for (Index i : my_items(n)) {
        const T zi = scaled(z[i], scaling, i);
        sums[0] += real(conjugate(r[i]) * zi);
        sums[1] -= real(conjugate(q[i]) * zi);
    }
    result.finish(sums);
}

// p = z + beta·p. Reads 2 vectors and writes 1.
template <class T>
KERNEL turn(Index n, const double* monitor, const double* numerator, const double* denominator,
            const T* z, const double* scaling, T* p) {
    take_turn();
    const bool first = monitor[STEPS] == 0;
    const double beta = *numerator / *denominator;
    stream(n, [&](Index i) { return Pair<T>{scaled(z[i], scaling, i), p[i]}; },
           [&](Index i, Pair<T> item) { p[i] = first ? item.x : item.x + beta * item.y; });
}

// x += alpha·p and r −= alpha·q, with the new rᴴ·scaling·r and ‖r‖². Reads 4 vectors, writes 2.
template <class T>
KERNEL advance(Index n, double* monitor, double sign, const double* rho, const double* curvature,
               double* previous_rho, const T* p, const T* q,
               const double* scaling, const double* weights,
               T* x, T* r, Sum<double, 2> result) {
    take_turn();
    const double numerator = *rho, denominator = *curvature, alpha = numerator / denominator;
    if (stopped(monitor)) return;
    const bool indefinite = sign != 0 && sign * denominator <= 0;
    if (indefinite || alpha == 0 || !isfinite(alpha)) {
        if (thread_index() == 0) monitor[STATUS] = indefinite && numerator != 0 ? NOT_POSITIVE_DEFINITE : BREAKDOWN;
        return;
    }
    if (thread_index() == 0) *previous_rho = numerator;
    double sums[2] = {};
    for (Index i : my_items(n)) {
        const T xi = x[i] + alpha * p[i], ri = r[i] - alpha * q[i];
        sums[0] += real(conjugate(ri) * scaled(ri, scaling, i));
        sums[1] += weighted_square(ri, weights, i);
        x[i] = xi, r[i] = ri;
    }
    result.finish(sums);
}
