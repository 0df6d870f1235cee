#pragma once
#include "field/monty.cuh"

/// first * ratio^i for i below some length, from short tables. Rust's `Powers` fills them.
template <class F> struct Powers {
    static constexpr u32 LOW = 1 << 12;
    /// Both are empty where there are no factors.
    Span<const F> low, high;
    /// ratio^(i * length / 64).
    Span<const Constant> top;

    DEVICE F at(u32 i) const { return low[i % LOW] * high[i / LOW]; }
};
