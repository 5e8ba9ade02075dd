// An iteration's state, which stays on the device. The layout is that of monitor.py.
#pragma once
#include "runtime/reduction.cuh"

enum Field { STATUS, STEPS, LIMIT, TARGET, PATIENCE, BEST, BEST_STEP, HISTORY };
enum Status { RUNNING, CONVERGED, MAXITER, STAGNATED, BREAKDOWN, NOT_POSITIVE_DEFINITE };
constexpr int HISTORY_LENGTH = 256;
constexpr double NEGLIGIBLE = 1e-15;  // a share this small is only rounding

// Once this holds, no kernel touches the iterate, so the host may queue steps too many.
__device__ inline bool stopped(const double* monitor) { return monitor[STATUS] != RUNNING; }

// The square of r[i] as the monitor measures it.
template <class T>
__device__ double weighted_square(T r, const double* weights, Index i) {
    return squared(weights ? weights[i] * r : r);
}
