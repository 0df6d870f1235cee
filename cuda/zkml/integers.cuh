// Matrices of 16-bit integers, and their way into the field.
#pragma once
#include "field/fields.cuh"

/// The field of OpenVM's verifiers.
using F = BabyBear;

/// Row after row, each padded with zeros to `stride`, a multiple of 32.
struct Rows {
    Span<const i16> values;
    u32 count, stride;

    DEVICE i16 at(u64 row, u32 column) const { return values[row * stride + column]; }
};

/// For |x| < p.
DEVICE F from_integer(i32 x) { return F{F::non_negative(x)} * F::of(F::R); }

/// The integer nearest to zero that stands for x.
DEVICE i32 centred(F x) {
    u32 number = x.number();
    return number > F::P / 2 ? number - F::P : number;
}

/// A thread moves 16 rows of one column, so that it writes whole sectors.
struct Transpose {
    static constexpr u32 THREADS = 128, RUN = 16;
    Rows in;
    Span<i16> out;
    u32 columns, out_stride;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>(), column = thread % columns, first = thread / columns * RUN;
        if (first >= out_stride) return;
        Vector<i16, RUN> values;
        UNROLL for (u32 i = 0; i < RUN; i++) values[i] = first + i < in.count ? in.at(first + i, column) : 0;
        out.store(column * out_stride + first, values);
    }
};

/// Copies rows into cells whose rows are `stride` apart.
struct FillCells {
    static constexpr u32 THREADS = 256, RUN = 8;
    Rows in;
    Span<F> cells;
    u64 stride;

    DEVICE void run() const {
        u64 first = thread_in_grid<THREADS>() * RUN;
        if (first >= in.values.size) return;
        Vector<i16, RUN> values = in.values.load<RUN>(first);
        Vector<F, RUN> elements;
        UNROLL for (u32 i = 0; i < RUN; i++) elements[i] = from_integer(values[i]);
        cells.store(first / in.stride * stride + first % in.stride, elements);
    }
};

/// Splits y + 2^(shift - 1) into 2^shift * q + r. The planes are r's limbs from the lowest, each
/// less half its range; q; and f(q) if there are `images`. Rows of `sums` have no padding.
struct Rescale {
    static constexpr u32 THREADS = 256, LIMB_BITS = 16;
    Span<const i64> sums;
    /// f, by the lowest 16 bits of q.
    Span<const F> images;
    Span<i16> planes;
    /// Set if a q has more than `bits` bits.
    Span<u32> overflow;
    u32 rows, columns, stride, shift, bits;

    DEVICE void run() const {
        u64 place = thread_in_grid<THREADS>(), plane = u64(rows) * stride, column = place % stride;
        if (place >= plane) return;
        bool present = column < columns;
        i64 y = present ? sums[place / stride * columns + column] + (1ll << shift >> 1) : 0, q = y >> shift;
        for (u32 low = 0; low < shift; low += LIMB_BITS, place += plane) {
            i64 range = 1ll << least(shift - low, LIMB_BITS);
            planes.set(place, present ? (y >> low & (range - 1)) - range / 2 : 0);
        }
        if (u64(q + (1 << (bits - 1))) >> bits) overflow.set(0, 1);
        planes.set(place, q);
        if (images.size) planes.set(place + plane, centred(images[q & 0xffff]));
    }
};
