// Runs a grid on one core: block after block, each thread a fiber that runs until it must wait.
// A warp runs as far as it can before the next one starts, so a missing barrier changes results.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

struct Dimension {
    unsigned x;
};
Dimension threadIdx, blockIdx, gridDim;

namespace {
constexpr int MOST_THREADS = 512, WARP = 32, STACK = 1 << 16;
constexpr int RESIDENT = 3;  // blocks that can wait for each other
enum State { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, ASLEEP, DONE };

struct Fiber {
    jmp_buf context;
    State state;
    int offered;
} fibers[RESIDENT][MOST_THREADS], *current;

jmp_buf scheduler;
int block_size, exchanged[MOST_THREADS];
void (*thread_body)(void**);
void** thread_parameters;

void suspend(State state) {
    current->state = state;
    if (!_setjmp(current->context)) _longjmp(scheduler, 1);
}

void fiber_main() {
    for (;;) {
        suspend(DONE);
        thread_body(thread_parameters);
    }
}

void create(Fiber& fiber) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = malloc(STACK);
    context.uc_stack.ss_size = STACK;
    makecontext(&context, fiber_main, 0);
    current = &fiber;
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume(Fiber* block, unsigned thread) {
    threadIdx.x = thread, current = block + thread;
    if (!_setjmp(scheduler)) _longjmp(current->context, 1);
}

// Runs a warp until each lane has ended, sleeps, or is at a block barrier.
void run_warp(Fiber* block, int first, bool backwards) {
    for (;;) {
        int waiting = 0;
        for (int k = 0; k < WARP; ++k) {
            int thread = first + (backwards ? WARP - 1 - k : k);
            if (block[thread].state == READY || block[thread].state == ASLEEP)
                resume(block, thread);
            waiting += block[thread].state == AT_WARP_BARRIER;
        }
        if (waiting == 0) return;
        if (waiting != WARP) {
            fputs("emulation: only part of a warp reached a warp-wide call\n", stderr);
            abort();
        }
        for (int t = first; t < first + WARP; ++t)
            exchanged[t] = block[t].offered, block[t].state = READY;
    }
}

// Runs a block until it ends, which it reports, or until a thread sleeps.
bool run_block(Fiber* block, bool backwards) {
    for (;;) {
        int count[DONE + 1] = {};
        for (int w = 0; w < block_size; w += WARP)
            run_warp(block, backwards ? block_size - WARP - w : w, backwards);
        for (int t = 0; t < block_size; ++t) ++count[block[t].state];
        if (count[ASLEEP] || count[DONE] == block_size) return !count[ASLEEP];
        for (int t = 0; t < block_size; ++t)
            if (block[t].state == AT_BLOCK_BARRIER) block[t].state = READY;
    }
}
}  // namespace

void __syncthreads() { suspend(AT_BLOCK_BARRIER); }
void __nanosleep(unsigned) { suspend(ASLEEP); }

const int* exchange_in_warp(int word) {
    current->offered = word;
    suspend(AT_WARP_BARRIER);
    return exchanged + threadIdx.x / WARP * WARP;
}

void run_grid(void (*thread)(void**), void** parameters, int blocks, int threads, bool backwards) {
    if (!thread_body)
        for (auto& block : fibers)
            for (Fiber& fiber : block) create(fiber);
    thread_body = thread, thread_parameters = parameters;
    gridDim.x = blocks, block_size = threads;
    for (int first = 0; first < blocks; first += RESIDENT) {
        const int count = blocks - first < RESIDENT ? blocks - first : RESIDENT;
        for (int b = 0; b < count; ++b)
            for (Fiber& fiber : fibers[b]) fiber.state = READY;
        for (int done = 0; done < count;) {
            done = 0;
            for (int b = 0; b < count; ++b) {
                blockIdx.x = backwards ? blocks - 1 - first - b : first + b;
                done += run_block(fibers[b], backwards);
            }
        }
    }
}
