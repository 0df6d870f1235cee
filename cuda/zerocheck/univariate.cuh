// Round 0 of the zerocheck, in which each run of rows is a polynomial. See docs/zerocheck.md.
#pragma once
#include "field/skip.cuh"
#include "field/sums.cuh"
#include "zerocheck/column.cuh"
#include "zerocheck/rules.cuh"

/// The inputs of some runs at every point of the round, by tile, point, input and run.
struct Extension {
    /// Where it starts in the scratch buffer.
    u64 offset;
    u32 points, inputs, log_tile;

    DEVICE u64 place(u32 tile, u32 point, u32 input) const {
        return offset + (((u64(tile) * points + point) * inputs + input) << log_tile);
    }
};

/// The cosets on which the rules read an input. Coset 0 is the trace itself.
struct Cosets {
    u32 begin, end;
};

template <class F> struct ExtendJob {
    u64 start;
    Span<const Column<F>> columns;
    Span<const Cosets> cosets;
    Extension extension;
    u64 first_run;
};

/// Evaluates each run's polynomial on the cosets that need it. One thread a run.
template <class F, u32 LOG> struct ExtendRuns {
    static constexpr u32 THREADS = 128, SIZE = 1 << LOG;
    Span<const ExtendJob<F>> jobs;
    /// Entry c * SIZE + i is shift(c)^i / SIZE.
    Span<const F> shifts;
    Span<F> scratch;
    u64 threads;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        if (thread >= threads) return;
        const ExtendJob<F> &job = job_at(jobs, thread);
        Extension extension = job.extension;
        u32 local = thread - job.start, line = local >> extension.log_tile,
            within = local - (line << extension.log_tile);
        u32 tile = line / extension.inputs, input = line % extension.inputs;
        Cosets cosets = job.cosets[input];
        if (cosets.begin >= cosets.end) return;

        Run<F, LOG> values;
        Column<F> column = job.columns[input];
        u32 row = (job.first_run + (tile << extension.log_tile) + within) * SIZE;
        UNROLL for (u32 z = 0; z < SIZE; z += 4) {
            Vector<F, 4> rows = column.four(row + z);
            UNROLL for (u32 i = 0; i < (SIZE < 4 ? SIZE : 4); i++) values.values[z + i] = rows[i];
        }
        auto store = [&](u32 coset, const Run<F, LOG> &run) {
            Span<F> first = scratch.from(extension.place(tile, coset * SIZE, input) + within);
            UNROLL for (u32 z = 0; z < SIZE; z++)
                first.set(u64(extension.inputs << extension.log_tile) * z, run.values[z]);
        };
        if (cosets.begin == 0) store(0, values);
        if (cosets.end == 1) return;
        Run<F, LOG> coefficients = values.interpolated_unscaled();
        NO_UNROLL for (u32 coset = 1; coset < cosets.end; coset++) {
            UNROLL for (u32 i = 0; i < SIZE; i++) values.values[i] = coefficients.values[i] * shifts[coset * SIZE + i];
            store(coset, values.evaluated());
        }
    }
};

template <class F> struct UnivariateJob {
    u64 start;
    Code<F> code;
    Span<const Ext<F>> weights;
    /// One entry for each run of this job.
    Span<const Ext<F>> eq;
    Extension extension;
    u64 first_sum;
};

/// For each unit: Σ eq[run] * Σ weight * term, at the unit's point.
template <class F, class Evaluator> struct UnivariateSums {
    static constexpr u32 THREADS = Machine<F>::THREADS, BLOCKS = Evaluator::BLOCKS;
    Machine<F> machine;
    Span<const UnivariateJob<F>> jobs;
    Span<const F> scratch;
    Span<u64> sums;

    DEVICE void run() const {
        machine.for_each_item(jobs, [&](const UnivariateJob<F> &job, Unit unit, u32 tile) {
            Span<const F> inputs = scratch.from(job.extension.place(tile, unit.point, 0));
            Span<const Ext<F>> eq = job.eq.from(tile << job.extension.log_tile);
            warp_add(sums, job.first_sum + unit.sum, Evaluator::sum_tile(machine, job, unit, inputs, eq));
        });
    }
};

/// A thread takes four neighbouring runs.
template <class F> struct InterpretRuns {
    static constexpr u32 BLOCKS = 6;

    static DEVICE Ext<F> sum_tile(const Machine<F> &machine, const UnivariateJob<F> &job, Unit unit,
                                  Span<const F> inputs, Span<const Ext<F>> eq) {
        u32 log_tile = job.extension.log_tile, run = 4 * lane();
        if (run >= 1u << log_tile) return Ext<F>::zero();
        Span<const Ext<F>> weights = job.weights;
        ExtSum<F> terms[4], total;
        auto input = [&](u32 index) { return FourRows<F>::of(inputs.template load<4>((index << log_tile) + run)); };
        machine.template run<FourRows<F>>(job.code, unit, input, [&](Rule rule, Value<F> value) {
            Ext<F> weight = weights[rule.target];
            UNROLL for (u32 i = 0; i < 4; i++) terms[i].add(weight, value.c[i]);
        });
        UNROLL for (u32 i = 0; i < 4; i++)
            if (run + i < eq.size) total.add(terms[i].value(), eq[run + i]);
        return total.value();
    }
};

template <class F> using SumUnivariate = UnivariateSums<F, InterpretRuns<F>>;

template <class F> struct BindJob {
    u64 start;
    Span<const Column<F>> columns;
    u64 log_runs;
};

/// Evaluates each run's polynomial at the round's challenge, whose Lagrange weights are given.
template <class F> struct BindRuns {
    static constexpr u32 THREADS = 256;
    Span<const BindJob<F>> jobs;
    Span<const Ext<F>> weights;
    Span<Ext<F>> tables;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        if (thread >= tables.size) return;
        const BindJob<F> &job = job_at(jobs, thread);
        Column<F> column = job.columns[(thread - job.start) >> job.log_runs];
        u32 row = u32(thread - job.start) * u32(weights.size);
        tables.set(thread, weigh_run(weights, [&](u32 z) { return column.four(row + z); }));
    }
};
