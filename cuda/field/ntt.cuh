// The NTT as a remainder tree: block k holds a polynomial modulo x^n - twiddles[k]^2 and splits
// into its remainders modulo x^(n/2) -+ twiddles[k]. Coefficients go in in order, values come out
// in bit-reversed order, and one table of twiddles serves every size. The stages that would
// transform zero padding are copies, so encoding just skips them.
#pragma once
#include "field/monty.cuh"

/// twiddles[k] = root^(k with its `log_size` bits reversed), for a root of order 2 * 2^log_size.
template <class F> struct FillTwiddles {
    static constexpr u32 THREADS = 256;
    Span<F> twiddles;
    F root;
    u32 log_size;

    DEVICE void run() const {
        u64 k = thread_in_grid<THREADS>();
        if (k < twiddles.size) twiddles.set(k, power(root, reverse_bits(k, log_size)));
    }
};

/// Runs the stages of tile bits `low` to `high` on tiles of 2^13 elements. A tile's lowest `low`
/// bits are those of the row; its other bits sit `gap` places higher in the row.
template <class F> struct NttPass {
    static constexpr u32 THREADS = 256, BLOCKS = 3, HELD = 32, LOG_TILE = 13;
    /// Coefficients, repeated to fill a column. If empty, the pass works in place.
    Span<const F> source;
    Span<F> columns;
    Span<const F> twiddles;
    u64 source_column_stride;
    u32 source_row_stride, source_rows;
    u32 rows, width, low, high, gap;

    DEVICE void run() const {
        SHARED F tile[THREADS * HELD + THREADS];
        u32 thread = thread_in_block(), tiles = blocks_in_grid() / width;
        // Contiguous tiles have the most twiddles, so neighbouring blocks share them across columns.
        u32 column = low ? block_in_grid() / tiles : block_in_grid() % width;
        u32 index = low ? block_in_grid() % tiles : block_in_grid() / width, upper = index >> gap;
        u32 row = (upper << (LOG_TILE + gap)) + ((index - (upper << gap)) << low) +
                  (thread >> low << (low + gap)) + (thread & ((1 << low) - 1));
        u32 step = THREADS << gap;
        Span<F> target = columns.from(u64(column) * rows);

        F held[HELD];
        if (source.size) {
            Span<const F> from = source.from(column * source_column_stride);
            UNROLL for (u32 i = 0; i < HELD; i++)
                held[i] = from[u64((row + i * step) & (source_rows - 1)) * source_row_stride];
        } else {
            UNROLL for (u32 i = 0; i < HELD; i++) held[i] = target[row + i * step];
        }

        stages<8, 5>(held, upper);
        if (low < 8) {
            regroup<8, 3>(held, tile);
            stages<3, 5>(held, upper);
            if (low < 3) {
                regroup<3, 0>(held, tile);
                stages<0, 3>(held, upper);
                regroup<0, 8>(held, tile);
            } else {
                regroup<3, 8>(held, tile);
            }
        }
        UNROLL for (u32 i = 0; i < HELD; i++)
            if (row + i * step < rows) target.set(row + i * step, held[i]);
    }

    /// The thread holds the elements that differ in tile bits WINDOW to WINDOW + 5. Runs the stages
    /// of the lowest COUNT of those bits.
    template <u32 WINDOW, u32 COUNT> DEVICE void stages(F (&held)[HELD], u32 upper) const {
        constexpr u32 BIT = COUNT - 1, HALF = 1 << BIT, BLOCKS_HELD = HELD / 2 / HALF;
        if (low <= WINDOW + BIT && WINDOW + BIT < high) {
            u32 first = ((upper << (8 - WINDOW)) + (thread_in_block() >> WINDOW)) * BLOCKS_HELD;
            Vector<F, BLOCKS_HELD> factors;
            if constexpr (BLOCKS_HELD >= 4) factors = twiddles.template load<BLOCKS_HELD>(first);
            else UNROLL for (u32 k = 0; k < BLOCKS_HELD; k++) factors[k] = twiddles[first + k];
            UNROLL for (u32 pair = 0; pair < HELD / 2; pair++) {
                u32 i = 2 * pair - pair % HALF;
                F a = held[i], b = held[i + HALF] * factors[pair / HALF];
                held[i] = a + b, held[i + HALF] = a - b;
            }
        }
        if constexpr (BIT > 0) stages<WINDOW, BIT>(held, upper);
    }

    /// One spare word after every 32 keeps all three windows free of bank conflicts.
    template <u32 WINDOW> static DEVICE u32 place(u32 i) {
        u32 thread = thread_in_block(), base = (thread >> WINDOW << (WINDOW + 5)) + thread % (1 << WINDOW);
        return base + base / 32 + (i << WINDOW) + (i << WINDOW) / 32;
    }

    /// Each thread writes only the places that it last read, so one barrier is enough.
    template <u32 FROM, u32 TO> static DEVICE void regroup(F (&held)[HELD], F *tile) {
        UNROLL for (u32 i = 0; i < HELD; i++) tile[place<FROM>(i)] = held[i];
        sync_block();
        UNROLL for (u32 i = 0; i < HELD; i++) held[i] = tile[place<TO>(i)];
    }
};
