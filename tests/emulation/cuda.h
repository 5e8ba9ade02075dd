// Just enough of CUDA for g++ to compile the kernels unchanged. fibers.cpp runs the threads.
#pragma once

#define __global__
#define __device__
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one after another

// A kernel that may start early must wait for the previous one.
static bool followed;
#define ON_FOLLOW_PREVIOUS followed = true

static int dynamic_shared_bytes;

struct Dimension {
    unsigned x;
};
extern Dimension threadIdx, blockIdx, gridDim;

void __syncthreads();
void __nanosleep(unsigned);             // lets the other blocks run
const int* exchange_in_warp(int word);  // waits for the warp; returns every lane's word
void run_grid(void (*thread)(void**), void** parameters, int blocks, int threads, bool backwards);

inline bool __syncthreads_or(bool vote) {
    static bool any;
    __syncthreads(), any = false;
    __syncthreads(), any |= vote;
    __syncthreads();
    return any;
}
inline void __threadfence() {}
inline void __syncwarp() { exchange_in_warp(0); }
inline int __shfl_sync(unsigned, int word, int lane) { return exchange_in_warp(word)[lane & 31]; }
inline unsigned __ballot_sync(unsigned, bool vote) {
    const int* votes = exchange_in_warp(vote);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; ++lane) ballot |= unsigned(votes[lane]) << lane;
    return ballot;
}

template <class T>
T atomicAdd(T* p, T v) {
    T old = *p;
    *p += v;
    return old;
}
template <class T>
T atomicOr(T* p, T v) {
    T old = *p;
    *p |= v;
    return old;
}
template <class T>
T atomicMax(T* p, T v) {
    T old = *p;
    if (v > old) *p = v;
    return old;
}
template <class T>
T atomicExch(T* p, T v) {
    T old = *p;
    *p = v;
    return old;
}
template <class T>
T atomicCAS(T* p, T expected, T v) {
    T old = *p;
    if (old == expected) *p = v;
    return old;
}
inline unsigned atomicInc(unsigned* p, unsigned top) {
    unsigned old = *p;
    *p = old >= top ? 0 : old + 1;
    return old;
}

template <class T>
T __ldcs(const T* p) {
    return *p;
}
template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}
template <class T>
bool isfinite(T x) {
    return __builtin_isfinite(x);
}
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline float fabs(float x) { return __builtin_fabsf(x); }
inline double fabs(double x) { return __builtin_fabs(x); }
inline float hypot(float x, float y) { return __builtin_hypotf(x, y); }
inline double hypot(double x, double y) { return __builtin_hypot(x, y); }
#define memcpy __builtin_memcpy
#define sqrt __builtin_sqrt
#define log __builtin_log
#define log2 __builtin_log2
#define fmax __builtin_fmax
#define fmin __builtin_fmin
#define ldexp __builtin_ldexp
#define llrint __builtin_llrint
#define __ffs __builtin_ffs
#define __clz __builtin_clz
#define __popc __builtin_popcount
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }

// Calls a kernel with the parameter table that the driver would be given.
template <class P>
P parameter(void* address) {
    P value;
    memcpy(&value, address, sizeof(P));
    return value;
}
template <class... P>
void call(void (*kernel)(P...), void** table) {
    struct InOrder {
        InOrder(void (*kernel)(P...), P... values) { kernel(values...); }
    };
    InOrder{kernel, parameter<P>(*table++)...};
}
