#pragma once
#include "zerocheck/column.cuh"
#include "zerocheck/layer.cuh"
#include "zerocheck/rules.cuh"

template <class F> struct LeavesJob {
    u64 start;
    Code<F> code;
    Span<const Column<F>> columns;
    /// Interaction k of row i is leaf `first_leaf + k * rows + i`.
    u32 first_leaf, rows;
    /// Divides the counts of a trace that is repeated to fill the skip domain.
    F scale;
};

/// The fraction of every interaction on every row.
template <class F> struct FillLeaves {
    static constexpr u32 THREADS = Machine<F>::THREADS, BLOCKS = 6;
    Machine<F> machine;
    Span<const LeavesJob<F>> jobs;
    Span<const Ext<F>> beta_powers;
    Span<F> numerators;
    Span<Ext<F>> denominators;
    Ext<F> alpha;

    DEVICE void run() const {
        machine.for_each_item(jobs, [&](const LeavesJob<F> &job, Unit unit, u32 tile) {
            u32 row = 4 * (tile * WARP + lane());
            if (row >= job.rows) return;
            Span<const Column<F>> columns = job.columns;
            ExtSum<F> sums[4];
            auto input = [&](u32 index) { return FourRows<F>::of(columns.at(index).four(row)); };
            machine.template run<FourRows<F>>(job.code, unit, input, [&](Rule rule, Value<F> value) {
                if (rule.sink() == Rule::WEIGH) {
                    Ext<F> power = beta_powers[rule.target];
                    UNROLL for (u32 i = 0; i < 4; i++) sums[i].add(power, value.c[i]);
                    return;
                }
                u32 leaf = job.first_leaf + rule.target * job.rows + row;
                if (job.scale.word != F::one().word) value = value * job.scale;
                if (job.rows >= 4)
                    numerators.store(leaf, Vector<F, 4>{{value.c[0], value.c[1], value.c[2], value.c[3]}});
                UNROLL for (u32 i = 0; i < 4; i++) {
                    if (job.rows < 4 && i < job.rows) numerators.set(leaf + i, value.c[i]);
                    if (i < job.rows) denominators.set(swizzle(leaf + i), sums[i].value() + alpha);
                    sums[i] = {};
                }
            });
        });
    }
};
