// Pairs up neighbours by handshake: each row proposes along its best edge, and two that propose to
// each other become a pair. A proposal is one integer whose bits rank the edge, with the other
// end in the low half, so atomicMax picks the best whatever the order of the threads.
#include "sparse/entries.cuh"

using Key = unsigned long long;

constexpr float WEAKEST_PAIR = 0.125f, WEAKEST_JOIN = 0.125f;
constexpr int GRADE_SHIFT = 52, ROUND_SHIFT = 61;
constexpr int FACTOR_OF_FOUR = 4;  // in grades

// Two grades to a factor of two, so that edges of about equal weight tie. The 1.04 keeps powers
// of two, which stencils produce, away from the borders.
__device__ inline Key grade(float weight) { return __float_as_uint(1.04f * weight) >> 22 & 511; }

// Ties go first to every second edge of a straight line, then to near rows, then by lot. On a
// grid, in its usual order, that makes regular boxes in a single round.
__device__ inline Key tie_break(unsigned low, unsigned distance) {
    return Key(~(low / distance) & 1) << 51 | Key(__clz(distance)) << 46 | Key(scramble(low * 31337 + distance) & 0x3fff) << 32;
}

// `size` is 0 for a row that is left out, and `mate` is a row's partner + 1, or 0. Round 0
// fills `best`; later rounds fill `proposals`, and outrank what earlier ones left there.
template <class V>
KERNEL propose(Index n, Entries A, const V* values, const double* size, double sign, bool symmetric,
               Index round, const int* mate, const unsigned long long* best, unsigned long long* proposals) {
    for (Index k : my_items(n)) {
        const int i = A.rows[k], j = A.indices[k];
        if (symmetric ? j <= i : j == i) continue;
        if (round > 0 && (mate[i] || mate[j])) continue;
        const double link = -sign * real(values[k]), own = size[i], other = size[j];
        if (own == 0 || other == 0) continue;
        const float weight = link / own + link / other;
        if (!(weight >= WEAKEST_PAIR)) continue;
        const Key level = grade(weight);
        if (round > 0 && level + FACTOR_OF_FOUR < max(best[i], best[j]) >> GRADE_SHIFT) continue;
        const Key key = Key(round) << ROUND_SHIFT | level << GRADE_SHIFT | tie_break(min(i, j), max(i, j) - min(i, j));
        atomicMax(proposals + i, key | j);
        atomicMax(proposals + j, key | i);
    }
}

KERNEL accept(Index n, const unsigned long long* proposals, int* mate) {
    for (Index i : my_items(n)) {
        const Key key = proposals[i];
        const int j = unsigned(key);
        if (key && !mate[i] && proposals[j] == (key - j | i)) mate[i] = j + 1;
    }
}

// A row left alone finds its strongest paired neighbour, if that link is strong enough.
template <class V>
KERNEL find_hosts(Index n, Entries A, const V* values, const double* size, double sign, const int* mate,
                  unsigned long long* hosts) {
    for (Index k : my_items(n)) {
        const int i = A.rows[k];
        if (mate[i] || size[i] == 0) continue;
        const int j = A.indices[k];
        const float share = -sign * real(values[k]) / size[i];
        if (share >= WEAKEST_JOIN && mate[j]) atomicMax(hosts + i, Key(__float_as_uint(share)) << 32 | j);
    }
}

// A pair's lower row leads it, and its guests.
KERNEL choose_leaders(Index n, const double* size, const int* mate, const unsigned long long* hosts,
                      int* leaders, int* chosen) {
    for (Index i : my_items(n)) {
        const int member = hosts[i] ? unsigned(hosts[i]) : i;
        const int leader = leaders[i] = mate[member] ? min(member, mate[member] - 1) : member;
        chosen[i] = leader == i && size[i] != 0;
    }
}
