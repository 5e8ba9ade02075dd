// Runs a grid on one core: block after block, each thread a fiber that runs until it must wait.
// A warp runs as far as it can before the next one starts, so a missing barrier changes results.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

struct Dimension { unsigned x; };
Dimension threadIdx, blockIdx, gridDim;

namespace {
constexpr int BLOCK = 256, WARP = 32, STACK = 1 << 16;
enum State { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };

jmp_buf scheduler, fibers[BLOCK];
State states[BLOCK];
int offered[BLOCK], exchanged[BLOCK];
void (*thread_body)(void**);
void** thread_parameters;

void suspend(State state) {
    states[threadIdx.x] = state;
    if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

void fiber() {
    for (;;) {
        suspend(DONE);
        thread_body(thread_parameters);
    }
}

void create_fiber(unsigned thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = malloc(STACK);
    context.uc_stack.ss_size = STACK;
    makecontext(&context, fiber, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume(unsigned thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

// Runs a warp until it ends or reaches a block barrier; says whether it has more to do.
bool run_warp(int first, bool backwards) {
    for (;;) {
        int count[4] = {};
        for (int k = 0; k < WARP; ++k) {
            int thread = first + (backwards ? WARP - 1 - k : k);
            if (states[thread] != DONE) resume(thread);
            ++count[states[thread]];
        }
        if (count[AT_WARP_BARRIER] == 0) return count[AT_BLOCK_BARRIER] > 0;
        if (count[AT_WARP_BARRIER] != WARP) {
            fputs("emulation: only part of a warp reached a warp-wide call\n", stderr);
            abort();
        }
        for (int thread = first; thread < first + WARP; ++thread) exchanged[thread] = offered[thread];
    }
}
}  // namespace

void __syncthreads() { suspend(AT_BLOCK_BARRIER); }

const int* exchange_in_warp(int word) {
    offered[threadIdx.x] = word;
    suspend(AT_WARP_BARRIER);
    return exchanged + threadIdx.x / WARP * WARP;
}

void run_grid(void (*thread)(void**), void** parameters, int blocks, bool backwards) {
    if (!thread_body)
        for (int t = 0; t < BLOCK; ++t) create_fiber(t);
    thread_body = thread, thread_parameters = parameters;
    gridDim.x = blocks;
    for (int b = 0; b < blocks; ++b) {
        blockIdx.x = backwards ? blocks - 1 - b : b;
        for (State& state : states) state = READY;
        for (bool more = true; more;) {
            more = false;
            for (int w = 0; w < BLOCK; w += WARP) more |= run_warp(backwards ? BLOCK - WARP - w : w, backwards);
        }
    }
}
