// The later rounds of the zerocheck, in the extension field. See docs/zerocheck.md.
#pragma once
#include "field/sums.cuh"
#include "zerocheck/rules.cuh"

template <class F> struct MultilinearJob {
    u64 start;
    Code<F> code;
    Span<const Ext<F>> weights;
    /// One entry for each pair of rows.
    Span<const Ext<F>> eq;
    /// The inputs, one after another, `rows` each.
    Span<const Ext<F>> table;
    u32 rows, first_sum;
};

/// For each unit: Σ eq[y] * Σ weight * term, on the line through rows 2y and 2y + 1 at the unit's
/// point. Inputs are interpolated as they are loaded; point 0 reads only the even rows.
template <class F> struct SumMultilinear {
    static constexpr u32 THREADS = Machine<F>::THREADS, BLOCKS = 8;
    Machine<F> machine;
    Span<const MultilinearJob<F>> jobs;
    Span<u64> sums;

    DEVICE void run() const {
        machine.for_each_item(jobs, [&](const MultilinearJob<F> &job, Unit unit, u32 tile) {
            u32 y = tile * WARP + lane(), rows = job.rows;
            Ext<F> total = Ext<F>::zero();
            if (y < job.eq.size) {
                Span<const Ext<F>> pair = job.table.from(2 * y), weights = job.weights;
                ExtSum<F> terms;
                auto input = [&](u32 index) {
                    Ext<F> low = pair[u64(index) * rows];
                    if (unit.point == 0) return low;
                    Ext<F> value = pair[u64(index) * rows + 1], step = value - low;
                    NO_UNROLL for (u32 t = 1; t < unit.point; t++) value = value + step;
                    return value;
                };
                machine.template run<OneExtension<F>>(job.code, unit, input, [&](Rule rule, Ext<F> value) { terms.add(value, weights[rule.target]); });
                total = terms.value() * job.eq[y];
            }
            warp_add(sums, job.first_sum + unit.sum, total);
        });
    }
};
