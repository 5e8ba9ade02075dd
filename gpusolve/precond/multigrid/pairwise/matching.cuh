// Pairs up neighbours by handshake: each row proposes along its best edge, and two that propose to
// each other become a pair. A proposal is one integer whose bits rank the edge, with the other
// end in the low half, so the best is the largest, whatever the order of the threads.
#pragma once
#include "precond/multigrid/pairwise/matching.py"
#include "precond/multigrid/parameters.py"
#include "sparse/entries.cuh"
#include "sparse/primitives/scan.cuh"
#include "sparse/rows.cuh"

using Key = unsigned long long;

template <class V>
struct Graph {
    Index rows;
    Entries A;
    const V* values;
    const double* size;  // of each row; 0 leaves it out, and a negative one keeps it alone
};

struct Rule {
    double sign;  // of the diagonal
    bool symmetric;
    unsigned origin;  // see Strides
};

// Two grades to a factor of two, so that edges of about equal weight tie. The 1.04 keeps powers
// of two, which stencils produce, away from the borders.
__device__ inline int grade(float weight) { return __float_as_uint(1.04f * weight) >> 22 & 511; }

// The rows in a line and in a plane, if the matrix is a grid's. They are read off the middle row;
// for any other matrix they are just two numbers, and ties fall another way. Row `origin` begins
// a plane, and `shift` renumbers the rows so that row 0 does.
struct Strides {
    unsigned line, plane, shift;

    __device__ Strides(Index rows, Entries A, unsigned origin) {
        const int i = rows / 2, begin = A.indptr[i], end = min(A.indptr[i + 1], begin + 27);
        auto next_above = [&](unsigned floor) {
            unsigned least = ~0u;
#pragma unroll 1
            for (int k = begin; k < end; ++k) {
                const unsigned distance = max(A.indices[k], i) - min(A.indices[k], i);
                if (distance > floor) least = min(least, distance);
            }
            return least;
        };
        line = next_above(1), plane = next_above(line);
        const unsigned period = ~plane ? plane : ~line ? line : 1;
        shift = (period - origin % period) % period;
    }
};

// Ties go first to every second edge of a straight line, then to near rows, then by lot. On a
// grid, in its usual order, that makes regular boxes in a single round.
__device__ inline Key tie_break(unsigned low, unsigned distance, Strides strides) {
    const unsigned along = distance == 1              ? low % strides.line
                           : distance == strides.line ? low % strides.plane
                                                      : low;
    return Key(~(along / distance) & 1) << 51 | Key(__clz(distance)) << 46 |
           Key(scramble(low * 31337 + distance) & 0x3fff) << 32;
}

struct Best {
    Key key;
    __device__ Best operator+(Best other) const { return {max(key, other.key)}; }
};

// A row's best edges, in order. Later rounds choose among these, and need not read the row again.
struct Candidates {
    Key keys[CANDIDATES];

    __device__ void insert(Key key) {
#pragma unroll
        for (Key& held : keys) {
            const Key better = max(held, key);
            key = min(held, key), held = better;
        }
    }
    __device__ Candidates operator+(Candidates others) const {
#pragma unroll
        for (Key key : keys) others.insert(key);
        return others;
    }
};

// What a row's neighbours need to know of it, in one load.
struct alignas(8) State {
    int mate;   // its partner + 1, or 0; −1 if it must stay alone
    int grade;  // of its best edge
};

struct Matching {
    int* unpaired;    // how many rows are, after each round
    Key* proposals;   // those of each round outrank the one before
    Key* candidates;  // the best of every row, then the second best, and so on
    State* states;
    double* inverse_size;  // 0 for a row that must stay alone
    int* before;
};

// In a symmetric matrix the other end sees the same edge. Otherwise it must be told.
__device__ inline void offer(Key key, int i, bool symmetric, Matching m) {
    if (symmetric)
        m.proposals[i] = key;
    else if (const int j = unsigned(key); key)
        atomicMax(m.proposals + i, key), atomicMax(m.proposals + j, key - j | i);
}

template <class V>
__device__ void propose_first(Graph<V> graph, Rule rule, Strides strides, Matching m) {
    const Entries A = graph.A;
    auto note = [&](Candidates& found, int i, int k) {
        const int j = A.indices[k];
        const double link = -rule.sign * real(graph.values[k]), other = m.inverse_size[j];
        const float weight = link * (m.inverse_size[i] + other);
        const bool is_fit = j != i & !is_zero(other) & weight >= float(WEAKEST_PAIR);
        const Key tie =
            tie_break(min(i, j) + strides.shift, max(max(i, j) - min(i, j), 1), strides);
        found.insert((Key(grade(weight)) << GRADE_SHIFT | tie | j) & -Key(is_fit));
    };
    auto keep = [&](Index i, Candidates found) {
#pragma unroll
        for (int c = 0; c < CANDIDATES; ++c) m.candidates[c * graph.rows + i] = found.keys[c];
        offer(found.keys[0], i, rule.symmetric, m);
    };
    reduce_rows<Candidates>(graph.rows, A.indptr, note, keep,
                            spread_for(graph.rows, A.indptr[graph.rows]),
                            [&](Index i) { return !m.states[i].mate; });
}

__device__ inline void propose_again(int round, Index rows, bool symmetric, Matching m) {
    in_step(rows, [&](Index i) {
        const State own = m.states[i];
        if (own.mate) return;
        Key best = 0;
#pragma unroll
        for (int c = 0; c < CANDIDATES; ++c) {
            const Key key = m.candidates[c * rows + i];
            const State other = m.states[unsigned(key)];
            const int least = max(own.grade, other.grade) - FACTOR_OF_FOUR;
            best = max(best, key & -Key(!other.mate & int(key >> GRADE_SHIFT) >= least));
        }
        offer(best ? Key(round) << ROUND_SHIFT | best : 0, i, symmetric, m);
    });
}

__device__ inline void accept(int round, Index rows, Matching m) {
    int unpaired = 0;
    for (Index i : my_items(rows)) {
        const State state = m.states[i];
        const Key key = m.proposals[i];
        const int j = unsigned(key);
        const bool pairs = !state.mate && key && m.proposals[j] == (key - j | i);
        if (pairs || !round)
            m.states[i] = {pairs ? j + 1 : state.mate, int(key >> GRADE_SHIFT & 511)};
        unpaired += state.mate <= 0 && !pairs;
    }
    add_over_grid(unpaired, m.unpaired + round);
}

// A pair's lower row leads it. A row left alone may join its strongest paired neighbour.
template <class V>
__device__ void choose_leaders(Graph<V> graph, Rule rule, bool may_join, Matching m, int* leaders) {
    const Entries A = graph.A;
    auto lead = [&](Index i, int member) {
        const int mate = m.states[member].mate;
        leaders[i] = mate > 0 ? min(member, mate - 1) : member;
    };
    auto seeks = [&](Index i) { return may_join && !m.states[i].mate; };
    for (Index i : my_items(graph.rows))
        if (!seeks(i)) lead(i, i);
    if (!may_join) return;
    reduce_rows<Best>(
        graph.rows, A.indptr,
        [&](Best& best, int i, int k) {
            const int j = A.indices[k];
            const float share = -rule.sign * real(graph.values[k]) * m.inverse_size[i];
            const bool is_fit = share >= float(WEAKEST_JOIN) & m.states[j].mate > 0;
            best = best + Best{is_fit ? Key(__float_as_uint(share)) << 32 | j : 0};
        },
        [&](Index i, Best host) { lead(i, host.key ? unsigned(host.key) : i); },
        spread_for(graph.rows, A.indptr[graph.rows]), seeks);
}

// Labels each row with its aggregate, or with −1 where `size` is 0, and returns their number.
// Each thread writes the labels of its own items last.
template <class V>
__device__ int match_rows(Graph<V> graph, Rule rule, int* labels, Matching m, Barrier barrier) {
    const Index rows = graph.rows;
    const Strides strides(rows, graph.A, rule.origin);
    fill_zeros(ROUNDS, m.unpaired);
    for (Index i : my_items(rows)) {
        const double size = graph.size[i];
        m.inverse_size[i] = size > 0 ? 1 / size : 0, m.states[i] = {size > 0 ? 0 : -1},
        m.proposals[i] = 0;
    }
    barrier.wait();
    bool unpaired = true;
#pragma unroll 1
    for (int round = 0; round < ROUNDS && unpaired; ++round) {
        if (round == 0)
            propose_first(graph, rule, strides, m);
        else
            propose_again(round, rows, rule.symmetric, m);
        barrier.wait();
        accept(round, rows, m);
        barrier.wait();
        unpaired = m.unpaired[round] > (round ? 0 : rows / FEW_LEFT);
    }
    choose_leaders(graph, rule, unpaired, m, labels);
    barrier.wait();
    auto leads = [&](Index i) { return labels[i] == i && !is_zero(graph.size[i]); };
    return number_by_leader(rows, leads, m.before, labels, barrier);
}
