// Rearranges matrices.
#pragma once
#include "field/powers.cuh"

/// Writes a matrix column by column, where entry (row, column) of `in` is at
/// row * row_stride + column * column_stride. Rows land `spacing` apart. A thread moves one row of
/// up to 32 columns, so it uses whole cache lines of a row-major input.
template <class F> struct GatherColumns {
    static constexpr u32 THREADS = 256, COLUMNS = 32;
    Span<const F> in;
    Span<F> out;
    u64 height, width, row_stride, column_stride, spacing;

    DEVICE void run() const {
        u64 row = thread_in_grid<THREADS>() % height, first = thread_in_grid<THREADS>() / height * COLUMNS;
        UNROLL_BY_4 for (u64 column = first; column < least(first + COLUMNS, width); column++)
            out.set((column * height + row) * spacing, in[row * row_stride + column * column_stride]);
    }
};

/// out[row] = in[row with its bits reversed] * factors.at(row), in each column. A block takes the
/// rows that differ in their top six and bottom six bits, so that it reads and writes whole runs.
template <class F> struct ReverseRows {
    static constexpr u32 THREADS = 256, SIDE = 64, TILE = SIDE * SIDE, STEP = THREADS / SIDE;
    Span<const F> in;
    Span<F> out;
    Powers<F> factors;
    u64 log_height;

    DEVICE void run() const {
        if (log_height < 12) return reverse_short_columns();
        SHARED F tile[SIDE][SIDE + 1];
        u32 bits = log_height - 12, middle = block_in_grid() & ((1 << bits) - 1);
        u32 x = thread_in_block() % SIDE, first = thread_in_block() / SIDE;
        u64 column = u64(block_in_grid() >> bits) << log_height;
        Span<const F> from = in.from(column + reverse_bits(middle, bits) * SIDE + x);
        UNROLL for (u32 y = first; y < first + SIDE; y += STEP) tile[y][x] = from[reverse_bits(y, 6) << (bits + 6)];
        sync_block();
        UNROLL for (u32 y = first; y < first + SIDE; y += STEP)
            store(column, (y << (bits + 6)) + middle * SIDE + x, tile[x][reverse_bits(y, 6)]);
    }

  private:
    DEVICE void store(u64 column, u32 row, F value) const {
        out.set(column + row, factors.low.size ? value * factors.at(row) : value);
    }

    DEVICE void reverse_short_columns() const {
        u64 start = u64(block_in_grid()) * TILE;
        for (u64 i = start + thread_in_block(); i < least(start + TILE, out.size); i += THREADS) {
            u32 row = i & ((1 << log_height) - 1);
            store(i - row, row, in[i - row + reverse_bits(row, log_height)]);
        }
    }
};
