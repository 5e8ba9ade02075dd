#include "precond/multigrid/parameters.py"
#include "runtime/reduction.cuh"

// A row's grade is log₂ of its positive links over its neighbours' typical diagonal. Two neighbours
// rule out most rows. The results are how many grades are above 1, above 2, and so on.
KERNEL grade_rows(Index n, const int* indptr, const int* indices, const double* diagonal,
                  const double* others_size, const double* row_sums, double* grades,
                  Sum<double, 6> result) {
    int counts[SLIVER_GRADES] = {};
    in_step(n, [&](Index i) {
        const double links = row_sums[i] - diagonal[i];
        const double positive = (others_size[i] + (diagonal[i] < 0 ? -links : links)) / 2;
        const int begin = indptr[i], end = indptr[i + 1];
        auto size = [&](int k) { return fabs(diagonal[indices[k]]); };
        double grade = 0;
        if (begin < end && positive > fmin(size(begin), size(end - 1))) {
            double logarithms = 0;
            for (int k = begin; k < end; ++k) logarithms += log2(size(k));
            grade = log2(positive) - logarithms / (end - begin);
        }
        grades[i] = grade;
#pragma unroll
        for (int k = 0; k < SLIVER_GRADES; ++k) counts[k] += grade > k + 1;
    });
    double totals[SLIVER_GRADES];
#pragma unroll
    for (int k = 0; k < SLIVER_GRADES; ++k) totals[k] = counts[k];
    result.finish(totals);
}

// Replaces the highest grades, `most` at most, by −1, and the others by 1.
KERNEL mark_worst(Index n, const double* counts, Index most, double* grades) {
    int least = 1;
    while (least <= SLIVER_GRADES && counts[least - 1] > most) ++least;
    for (Index i : my_items(n)) grades[i] = least <= SLIVER_GRADES && grades[i] > least ? -1 : 1;
}
