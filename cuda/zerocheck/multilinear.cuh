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

/// The inputs at one point of the line through two rows: near + steps * (near - far). Points 0, 1,
/// 2, 3, 4, ... of a round are the numbers 0, 2, -1, 3, -2, ..., which take no multiplication.
template <class F> struct Line {
    Span<const Ext<F>> near, far;
    u32 rows, steps;

    static DEVICE Line through(const MultilinearJob<F> &job, u32 pair, u32 point) {
        Span<const Ext<F>> table = job.table.from(2 * pair);
        return {table.from(point % 2), table.from(point && point % 2 == 0), job.rows, (point + 1) / 2};
    }

    /// The number 1, which is the second row.
    static DEVICE Line at_one(const MultilinearJob<F> &job, u32 pair) {
        return {job.table.from(2 * pair + 1), job.table.from(2 * pair + 1), job.rows, 0};
    }

    /// `degree` is the same for the whole warp, and above the number of any point but the last.
    DEVICE Ext<F> input(u32 index, u32 degree) const {
        Ext<F> value = near[u64(index) * rows];
        if (degree == 1) return value;
        Ext<F> step = value - far[u64(index) * rows];
        value = value + step;
        for (u32 taken = 1; taken < degree / 2; taken++) value = value + (taken < steps ? step : Ext<F>::zero());
        return value;
    }
};

/// For each unit and each of its points: Σ eq[y] * Σ weight * term, on the line through rows 2y and
/// 2y + 1. Neighbouring lanes take the points of one pair, so that they share its loads. A tile of
/// 32 pairs then takes one unit for each point: `unit.point` is 256 * degree + that unit's number.
/// There are as many points as the degree, and with 128 added to it, the number 1 as well.
template <class F, class Evaluator> struct MultilinearSums {
    static constexpr u32 THREADS = Machine<F>::THREADS, BLOCKS = Evaluator::BLOCKS;
    Machine<F> machine;
    Span<const MultilinearJob<F>> jobs;
    Span<u64> sums;

    DEVICE void run() const {
        machine.for_each_item(jobs, [&](const MultilinearJob<F> &job, Unit unit, u32 tile) {
            u32 degree = unit.point / 256, points = degree + unit.point / 128 % 2, first = unit.point % 128 * WARP;
            u32 y = tile * WARP + (first + lane()) / points, point = (first + lane()) % points;
            if (tile * WARP + first / points >= job.eq.size) return;
            Ext<F> total = Ext<F>::zero();
            if (y < job.eq.size) {
                Line<F> line = point < degree ? Line<F>::through(job, y, point) : Line<F>::at_one(job, y);
                total = Evaluator::sum_terms(machine, job, unit, line) * job.eq[y];
            }
            NO_UNROLL for (u32 i = 0; i < points; i++)
                warp_add(sums, job.first_sum + unit.sum + i, i == point ? total : Ext<F>::zero());
        });
    }
};

template <class F> struct InterpretLine {
    static constexpr u32 BLOCKS = 8;

    static DEVICE Ext<F> sum_terms(const Machine<F> &machine, const MultilinearJob<F> &job, Unit unit, Line<F> line) {
        Span<const Ext<F>> weights = job.weights;
        ExtSum<F> terms;
        auto input = [&](u32 index) { return line.input(index, unit.point / 256); };
        machine.template run<OneExtension<F>>(job.code, unit, input,
                                              [&](Rule rule, Ext<F> value) { terms.add(value, weights[rule.target]); });
        return terms.value();
    }
};

template <class F> using SumMultilinear = MultilinearSums<F, InterpretLine<F>>;
