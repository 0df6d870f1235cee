// Kernels that read the stacked matrix, which is never built. See docs/commitment.md.
#pragma once
#include "field/skip.cuh"
#include "field/sums.cuh"

/// Column-major matrices that lie end to end are one long vector; this is one matrix of it.
template <class F> struct Segment {
    u64 start;
    Span<const F> cells;
};

/// Turns each run of the vector, from `first` on, into the coefficients that get encoded: the run's
/// polynomial is interpolated, and each coefficient replaced by the sum over its index's subsets.
template <class F, u32 LOG> struct FillMessages {
    static constexpr u32 THREADS = 128, SIZE = 1 << LOG;
    Span<const Segment<F>> segments;
    Span<F> messages;
    u64 first;
    /// 1, or 4 for one segment of extension elements, whose coefficients are transformed apart.
    u64 interleaved;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        if (thread * SIZE >= messages.size) return;
        bool adjacent = interleaved == 1;
        u64 place = adjacent ? thread * SIZE : thread / 4 * 4 * SIZE + thread % 4;
        const Segment<F> &segment = job_at(segments, first + place);
        u64 offset = first + place - segment.start;

        Run<F, LOG> run = {};
        if (!adjacent) UNROLL for (u32 i = 0; i < SIZE; i++) run.values[i] = segment.cells[offset + 4 * i];
        else if (offset < segment.cells.size) run = Run<F, LOG>::load(segment.cells, offset);
        run = run.interpolated_unscaled();

        constexpr Constant scale = F::constant(F::plain_power(SIZE, F::P - 2));
        Vector<F, SIZE> message;
        UNROLL for (u32 i = 0; i < SIZE; i++) message[i] = run.values[i] * scale;
        UNROLL for (u32 bit = 1; bit < SIZE; bit *= 2)
            UNROLL for (u32 i = 0; i < SIZE; i++)
                if (i & bit) message[i] = message[i] + message[i ^ bit];

        if (SIZE >= 4 && adjacent) messages.store(place, message);
        else UNROLL for (u32 i = 0; i < SIZE; i++) messages.set(place + i * interleaved, message[i]);
    }
};

/// Cuts the vector into columns as long as `combined`, and adds them up with `weights`. Row z of
/// run x goes to z * runs + x, for runs of 2^log_skip rows.
template <class F> struct CombineColumns {
    static constexpr u32 THREADS = 128;
    Span<const Segment<F>> segments;
    Span<const Ext<F>> weights;
    Span<Ext<F>> combined;
    u32 log_height, log_skip;

    DEVICE void run() const {
        u64 row = thread_in_grid<THREADS>(), height = combined.size;
        if (row >= height) return;
        ExtSum<F> sum;
        NO_UNROLL for (u32 index = 0; index < segments.size; index++) {
            Segment<F> segment = segments[index];
            u64 offset = (row - segment.start) & (height - 1), column = (segment.start + offset) >> log_height;
            for (; offset + 7 * height < segment.cells.size; offset += 8 * height, column += 8) {
                F cells[8];
                UNROLL for (u32 i = 0; i < 8; i++) cells[i] = segment.cells[offset + i * height];
                UNROLL for (u32 i = 0; i < 8; i += 2)
                    sum.add(weights[column + i], cells[i], weights[column + i + 1], cells[i + 1]);
            }
            NO_UNROLL for (; offset < segment.cells.size; offset += height)
                sum.add(weights[column++], segment.cells[offset]);
        }
        u64 run = row >> log_skip;
        combined.set(((row - (run << log_skip)) << (log_height - log_skip)) + run, sum.value());
    }
};

/// A warp takes this many runs of one column.
constexpr u32 RUNS_PER_WARP = 8 * WARP;

/// Calls `work(column, run)` for this thread's runs. Returns the column, the same for the whole warp.
template <u32 THREADS, class Work> DEVICE u64 for_runs_of_warp(u64 columns, u64 runs, Work work) {
    u64 warp = thread_in_grid<THREADS>() / WARP, per_column = (runs + RUNS_PER_WARP - 1) / RUNS_PER_WARP;
    u64 column = warp / per_column, first = warp % per_column * RUNS_PER_WARP;
    if (column < columns)
        for (u64 run = first + lane(); run < least(runs, first + RUNS_PER_WARP); run += WARP) work(column, run);
    return column;
}

/// Sum c is column c at a point, given as Lagrange weights within a run and an eq table of runs.
template <class F> struct EvaluateColumns {
    static constexpr u32 THREADS = 128;
    Span<const F> matrix;
    Span<const Ext<F>> weights, eq;
    Span<u64> sums;
    u64 width;

    DEVICE void run() const {
        ExtSum<F> sum;
        u64 column = for_runs_of_warp<THREADS>(width, eq.size, [&](u64 column, u64 run) {
            u64 start = (column * eq.size + run) * weights.size;
            auto four = [&](u32 z) {
                if (weights.size >= 4) return matrix.template load<4>(start + z);
                return Vector<F, 4>{{matrix[start], matrix[start + weights.size - 1]}};
            };
            sum.add(weigh_run(weights, four), eq[run]);
        });
        if (column < width) warp_add(sums, column, sum.value());
    }
};

/// For each column z of `table`, sum 2z weighs row x by eq[x], and sum 2z + 1 by eq[x - 1].
template <class F> struct WeighColumns {
    static constexpr u32 THREADS = 128;
    Span<const Ext<F>> table, eq;
    Span<u64> sums;
    u64 width;

    DEVICE void run() const {
        ExtSum<F> level, shifted;
        u64 column = for_runs_of_warp<THREADS>(width, eq.size, [&](u64 column, u64 x) {
            Ext<F> value = table[column * eq.size + x];
            level.add(eq[x], value), shifted.add(eq[(x - 1) & (eq.size - 1)], value);
        });
        if (column < width) warp_add(sums, 2 * column, level.value()), warp_add(sums, 2 * column + 1, shifted.value());
    }
};

/// Binds the skipped variable of one group of the reduction, and fills the group's weights.
template <class F> struct BindGroup {
    static constexpr u32 THREADS = 128;
    Span<const Ext<F>> table, lagrange, eq;
    Span<Ext<F>> values, weights;
    Ext<F> level, shifted;

    DEVICE void run() const {
        u64 x = thread_in_grid<THREADS>();
        if (x >= eq.size) return;
        ExtSum<F> value;
        UNROLL_BY_4 for (u32 z = 0; z < u32(lagrange.size); z++) value.add(table[z * eq.size + x], lagrange[z]);
        values.set(x, value.value());
        weights.set(x, sum_of_products(eq[x], level, eq[(x - 1) & (eq.size - 1)], shifted));
    }
};
