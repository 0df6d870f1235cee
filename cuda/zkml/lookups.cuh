// LogUp over committed cells. A table has 2^16 slots, and one of `bits` bits repeats to fill them.
#pragma once
#include "zerocheck/layer.cuh"
#include "zkml/integers.cuh"

/// Counts each cell in a slot that holds its value. Threads use different repeats of a narrow
/// table, and add their zeros together, so that no counter is hot.
struct CountCells {
    static constexpr u32 THREADS = 256, RUN = 8;
    /// As many as the grid takes.
    Span<const F> cells;
    Span<u32> counts;
    u32 bits;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        Vector<F, RUN> values = cells.load<RUN>(thread * RUN);
        u32 zeros = 0, repeat = thread << bits & 0xffff;
        UNROLL for (u32 i = 0; i < RUN; i++) {
            if (values[i].word == 0) zeros++;
            else atomic_add(counts.at(repeat | (centred(values[i]) & ((1 << bits) - 1))), 1);
        }
        zeros = warp_sum(zeros);
        if (lane() == 0 && zeros) atomic_add(counts.at(0), zeros);
    }
};

struct FillCounts {
    static constexpr u32 THREADS = 256;
    Span<const u32> counts;
    Span<F> cells;

    DEVICE void run() const {
        u64 slot = thread_in_grid<THREADS>();
        cells.set(slot, from_integer(counts[slot]));
    }
};

/// Leaf i is 1, or -counts[i] if there are counts, over tagged + β * values[i] + β^2 * images[i].
/// There are whole runs of 256 leaves, and `images` may be empty.
struct FillFractions {
    static constexpr u32 THREADS = 256;
    Span<const F> counts, values, images;
    Span<F> numerators;
    Span<Ext<F>> denominators;
    Ext<F> tagged, beta, beta_squared;

    DEVICE void run() const {
        u64 i = thread_in_grid<THREADS>();
        ExtSum<F> message;
        message.add(beta, values[i], beta_squared, images.size ? images[i] : F::zero());
        numerators.set(i, counts.size ? -counts[i] : F::one());
        denominators.set(swizzle(i), tagged + message.value());
    }
};
