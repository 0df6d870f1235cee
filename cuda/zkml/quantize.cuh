// From a layer's floats to its 16-bit weights.
#pragma once
#include "device/kernel.cuh"

/// The weight from input k to output n is at k * input_stride + n * output_stride.
struct Floats {
    /// A thread takes this many inputs of one output.
    static constexpr u32 STRIP = 32;
    Span<const float> values;
    u32 inputs, outputs, input_stride, output_stride;

    /// Calls `visit(input, weight)` on the strip of `thread`, whose output is `thread % outputs`.
    template <class Visit> DEVICE void for_strip(u64 thread, Visit visit) const {
        u64 first = thread / outputs * STRIP;
        UNROLL_BY_4 for (u64 input = first; input < least<u64>(first + STRIP, inputs); input++)
            visit(input, values[input * input_stride + thread % outputs * output_stride]);
    }
};

/// Each output's largest magnitude, as the complement of its bits. NaN counts as larger than infinity.
struct FindMagnitudes {
    static constexpr u32 THREADS = 128;
    Floats weights;
    Span<u32> complements;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        u32 complement = ~0u;
        weights.for_strip(thread, [&](u64, float weight) {
            complement = least(complement, ~(__builtin_bit_cast(u32, weight) & 0x7fffffff));
        });
        atomic_min(complements.at(thread % weights.outputs), complement);
    }
};

/// What rounding did to one output's weights. Errors are in units of 2^-16 of a step.
struct Rounding {
    u64 squared_errors, squared_weights, out_of_range;
};

/// Rounds weight * scales[output] to the nearest integer, and ties to even.
struct Quantize {
    static constexpr u32 THREADS = 128;
    Floats weights;
    Span<const double> scales;
    Span<i16> out;
    Span<Rounding> roundings;
    u64 stride;

    DEVICE void run() const {
        constexpr double DROPS_THE_FRACTION = 0x1.8p52;
        u64 thread = thread_in_grid<THREADS>(), output = thread % weights.outputs, errors = 0, squares = 0;
        Rounding &rounding = roundings.at(output);
        weights.for_strip(thread, [&](u64 input, float weight) {
            double exact = mul_nearest(weight, scales[output]);
            if (exact < -32768.5 || exact >= 32767.5) return void(rounding.out_of_range = 1);
            i32 rounded = low_word(add_nearest(exact, DROPS_THE_FRACTION));
            i64 error = add_nearest(exact, -rounded) * 65536;
            errors += error * error, squares += rounded * rounded;
            out.set(input * stride + output, rounded);
        });
        atomic_add(rounding.squared_errors, errors), atomic_add(rounding.squared_weights, squares);
    }
};
