// SP1's zerocheck over matrices of any height, whose missing rows are zeros. The base field's rounds
// are here, and the later ones are `multilinear.cuh`'s. See docs/padded.md.
#pragma once
#include "field/skip.cuh"
#include "field/sums.cuh"
#include "zerocheck/rules.cuh"

/// Rows `row` to `row + 4`.
template <class F> DEVICE Vector<F, 4> padded_rows(Span<const F> column, u32 row) {
    if ((column.size | row) % 4 == 0 && row < column.size) return column.template load<4>(row);
    Vector<F, 4> rows;
    UNROLL for (u32 i = 0; i < 4; i++) rows[i] = row + i < column.size ? column[row + i] : F::zero();
    return rows;
}

/// Four rows are a plane over two variables. This is its line along the first of them, with the
/// second fixed. In both, points 0 to 3 are the numbers 0, 2, -1 and 1.
template <class F> struct Quad {
    Span<const Span<const F>> columns;
    u32 row, second;

    DEVICE Value<F> line(Vector<F, 4> rows) const {
        F low = at_second(rows[0], rows[2]), high = at_second(rows[1], rows[3]), step = high - low;
        return {{low, high + step, low - step, high}};
    }

  private:
    DEVICE F at_second(F low, F high) const {
        F near = second % 2 ? high : low, far = second >= 2 ? high : low;
        return near + (near - far);
    }
};

/// A weighted sum for each point of a line.
template <class F> struct FourSums {
    ExtSum<F> sums[4];

    DEVICE void add(Ext<F> weight, Value<F> value) {
        UNROLL for (u32 i = 0; i < 4; i++) sums[i].add(weight, value.c[i]);
    }

    /// A polynomial needs the first `degree` points and the last.
    static DEVICE bool needs(u32 degree, u32 point) { return point < degree || point == 3; }

    DEVICE Vector<Ext<F>, 4> values(u32 degree) const {
        Vector<Ext<F>, 4> values;
        UNROLL for (u32 i = 0; i < 4; i++) values[i] = needs(degree, i) ? sums[i].value() : Ext<F>::zero();
        return values;
    }
};

template <class F> struct QuadJob {
    u64 start;
    Code<F> code;
    Span<const Ext<F>> weights;
    /// One entry for each four rows, or for each two if `by_pairs`.
    Span<const Ext<F>> eq;
    Span<const Span<const F>> columns;
    /// A tile gives each thread `steps` quads.
    u32 steps, by_pairs;
    u64 first_sum;
};

/// For each unit: Σ eq * Σ weight * term along one line of each quad. `unit.point` is 256 * degree +
/// the point of the second variable. Its sums follow the points that its degree needs.
template <class F, class Evaluator> struct QuadSums {
    static constexpr u32 THREADS = Machine<F>::THREADS, BLOCKS = Evaluator::BLOCKS;
    Machine<F> machine;
    Span<const QuadJob<F>> jobs;
    Span<u64> sums;

    DEVICE void run() const {
        machine.for_each_item(jobs, [&](const QuadJob<F> &job, Unit unit, u32 tile) {
            u32 degree = unit.point / 256, second = unit.point % 256;
            Ext<F> totals[4] = {};
            NO_UNROLL for (u32 step = 0; step < job.steps; step++) {
                u32 quad = (tile * job.steps + step) * WARP + lane(), y = job.by_pairs ? 2 * quad + second % 2 : quad;
                if (y >= job.eq.size) break;
                Vector<Ext<F>, 4> terms = Evaluator::sum_terms(machine, job, unit, {job.columns, 4 * quad, second});
                Ext<F> eq = job.eq[y];
                UNROLL for (u32 i = 0; i < 4; i++)
                    if (FourSums<F>::needs(degree, i)) totals[i] = totals[i] + terms[i] * eq;
            }
            UNROLL for (u32 i = 0; i < 4; i++)
                if (FourSums<F>::needs(degree, i)) warp_add(sums, job.first_sum + unit.sum + least(i, degree), totals[i]);
        });
    }
};

template <class F> struct InterpretQuad {
    static constexpr u32 BLOCKS = 5;

    static DEVICE Vector<Ext<F>, 4> sum_terms(const Machine<F> &machine, const QuadJob<F> &job, Unit unit, Quad<F> quad) {
        Span<const Ext<F>> weights = job.weights;
        FourSums<F> terms;
        auto input = [&](u32 index) { return quad.line(padded_rows(quad.columns[index], quad.row)); };
        machine.template run<FourRows<F>>(job.code, unit, input,
                                          [&](Rule rule, Value<F> value) { terms.add(weights[rule.target], value); });
        return terms.values(3);
    }
};

template <class F> using SumQuads = QuadSums<F, InterpretQuad<F>>;

/// One trace's next table: its inputs one after another, with `rows` each. That is an even number.
template <class F> struct FoldJob {
    u64 start;
    /// The trace itself, or else its last table, with `table_rows` for each input.
    Span<const Span<const F>> columns;
    Span<const Ext<F>> table;
    u32 table_rows, rows;
};

/// Binds the lowest variable of each table to `r`, or the lowest one or two of each trace, to the
/// point whose eq table is `weights`.
template <class F, u32 FROM_TRACES> struct FoldPadded {
    static constexpr u32 THREADS = 256;
    Span<const FoldJob<F>> jobs;
    Span<const Ext<F>> weights;
    Span<Ext<F>> tables;
    Ext<F> r;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        if (thread >= tables.size) return;
        const FoldJob<F> &job = job_at(jobs, thread);
        u32 local = thread - job.start, input = local / job.rows, row = local % job.rows;
        if constexpr (FROM_TRACES) {
            auto rows = [&](u32) { return padded_rows(job.columns[input], row * u32(weights.size)); };
            tables.set(thread, weigh_run(weights, rows));
        } else {
            u64 low = u64(input) * job.table_rows + 2 * row;
            tables.set(thread, 2 * row < job.table_rows ? fold(job.table[low], job.table[low + 1], r) : Ext<F>::zero());
        }
    }
};
