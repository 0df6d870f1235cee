// After a round of WHIR, the weights gain the powers of each queried point. Power j of a point is
// the product of one entry for the low bits of j and one for the high bits.
#pragma once
#include "field/extension.cuh"

constexpr u32 LOW_POWERS = 256;

/// For the point z = root^query: low[i] = z^i, and high[i] = factor * z^(LOW_POWERS * i).
template <class F> struct FillQueryPowers {
    static constexpr u32 THREADS = 128;
    Span<const u32> queries;
    Span<const Ext<F>> factors;
    Span<F> low;
    Span<Ext<F>> high;
    F root;

    DEVICE void run() const {
        u64 i = thread_in_grid<THREADS>(), count = queries.size;
        if (i < low.size) low.set(i, power(root, queries[i / LOW_POWERS] * (i % LOW_POWERS)));
        if (i < high.size) high.set(i, factors[i % count] * power(root, queries[i % count] * (i / count * LOW_POWERS)));
    }
};

/// weights[j] += gamma * outside[j] + Σ factor * z^j over the queries.
template <class F> struct AddQueries {
    static constexpr u32 THREADS = 128;
    Span<const F> low;
    Span<const Ext<F>> high, outside;
    Span<Ext<F>> weights;
    Ext<F> gamma;

    DEVICE void run() const {
        u64 j = thread_in_grid<THREADS>();
        if (j >= weights.size) return;
        u32 count = low.size / LOW_POWERS;
        ExtSum<F> sum;
        sum.add(outside[j], gamma);
        UNROLL_BY_4 for (u32 query = 0; query < count; query++)
            sum.add(high[j / LOW_POWERS * count + query], low[query * LOW_POWERS + j % LOW_POWERS]);
        weights.set(j, weights[j] + sum.value());
    }
};
