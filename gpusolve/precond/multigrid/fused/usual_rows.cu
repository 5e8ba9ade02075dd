#include "sparse/formats/diagonals.cuh"

// out = scale·(x + weight·diagonal·(b − A·x)); or b − A·x, if `diagonal` is null.
template <class Form, class R, class T, class Out>
KERNEL sweep_table(Index n, Form A, const T* x, const T* b, const R* diagonal, double weight,
                   double scale, Out* out) {
    constexpr int COUNT = Form::DIAGONALS;
    admit_next();
    // At odd places: on a grid whose side is a power of two, round ones all lie on its walls.
    const unsigned one = 0.381966f * n, other = 0.707107f * n, last = n - 1;
    const unsigned usual = A.row_class[one] == A.row_class[other] ? one : unsigned(0.577216f * n);
    const int usual_class = A.row_class[usual];
    const Real<T> factor = weight;
    struct Numbers {
        decltype(Form::Row::sum_of_entries) entries[COUNT], sum;
        Real<T> step;
    };
    auto read = [&](unsigned i, int row_class) {
        Numbers row = {{}, A.row_sums[i], diagonal ? factor * Real<T>(diagonal[i]) : 1};
#pragma unroll
        for (int k = 0; k < COUNT; ++k) row.entries[k] = A.values[k * TABLE_ROWS + row_class];
        return row;
    };
    const Numbers held = read(usual, usual_class);
    follow_previous();
    for (unsigned i : my_items(n)) {
        const int row_class = A.row_class[i];
        const T centre = x[i];
        T rest = b[i], inputs[COUNT];
#pragma unroll
        for (int k = 0; k < COUNT; ++k) inputs[k] = x[min(i + unsigned(A.offsets[k]), last)];
        const Numbers row = row_class == usual_class ? held : read(i, row_class);
        T product = times(row.sum, centre);
#pragma unroll
        for (int k = 0; k < COUNT; ++k) product += times(row.entries[k], inputs[k] - centre);
        rest -= product;
        out[i] = diagonal ? Real<Out>(scale) * Out(centre + row.step * rest) : Out(rest);
    }
}
