// The tables that go into an inner-product sumcheck.
#pragma once
#include "zkml/integers.cuh"

/// out[y] = inner[the low bits of y] * outer[the others]. `inner` has a power of two of entries.
struct FillWeights {
    static constexpr u32 THREADS = 256;
    Span<const Ext<F>> inner, outer;
    Span<Ext<F>> out;

    DEVICE void run() const {
        u64 y = thread_in_grid<THREADS>();
        if (y < out.size) out.set(y, inner[y & (inner.size - 1)] * outer[y >> (31 - leading_zeros(inner.size))]);
    }
};

/// For each layer, scales[layer] * Σ weights[c] * its column c, padded with zeros to 2^log_padded.
/// The layers' columns follow each other in `matrix`.
struct MixColumns {
    static constexpr u32 THREADS = 128;
    Span<const F> matrix;
    Span<const Ext<F>> weights, scales;
    Span<Ext<F>> out;
    u64 height;
    u32 log_padded;

    DEVICE void run() const {
        u64 place = thread_in_grid<THREADS>(), layer = place >> log_padded, row = place - (layer << log_padded);
        if (place >= out.size) return;
        ExtSum<F> sum;
        if (row < height)
            UNROLL_BY_4 for (u64 c = 0; c < weights.size; c++)
                sum.add(weights[c], matrix[(layer * weights.size + c) * height + row]);
        out.set(place, sum.value() * scales[layer]);
    }
};
