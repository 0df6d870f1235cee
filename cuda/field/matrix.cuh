// Rearranges matrices.
#pragma once
#include "device/kernel.cuh"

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
