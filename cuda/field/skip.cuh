// The skip domain: each run of 2^LOG rows is a polynomial's values on the subgroup of that order.
#pragma once
#include "field/extension.cuh"

template <class F, u32 LOG, bool INVERSE> struct SkipTwiddles {
    Constant powers[1 << LOG] = {};
    constexpr SkipTwiddles() {
        for (u32 i = 0; i < 1 << LOG; i++)
            powers[i] = F::constant(F::plain_power(F::plain_root(LOG), INVERSE ? (1 << LOG) - i : i));
    }
};

/// One run, in a thread's registers.
template <class F, u32 LOG> struct Run {
    static constexpr u32 SIZE = 1 << LOG;
    F values[SIZE];

    /// Items `start` to `start + SIZE`, where SIZE divides `start`.
    static DEVICE Run load(Span<const F> column, u64 start) {
        Run run;
        if constexpr (SIZE >= 4) {
            Vector<F, SIZE> loaded = column.template load<SIZE>(start);
            UNROLL for (u32 i = 0; i < SIZE; i++) run.values[i] = loaded[i];
        } else {
            UNROLL for (u32 i = 0; i < SIZE; i++) run.values[i] = column[start + i];
        }
        return run;
    }

    /// From coefficients to values.
    DEVICE Run evaluated() const { return transform<false>(); }
    /// From values to SIZE times the coefficients.
    DEVICE Run interpolated_unscaled() const { return transform<true>(); }

  private:
    template <bool INVERSE> DEVICE Run transform() const {
        Run mixed = *this, sorted;
        mixed.template stages<INVERSE, SIZE / 2>();
        UNROLL for (u32 i = 0; i < SIZE; i++) {
            u32 reversed = 0;
            UNROLL for (u32 bit = 0; bit < LOG + 1; bit++) reversed |= (i >> bit & 1) * (SIZE / 2 >> bit);
            sorted.values[reversed] = mixed.values[i];
        }
        return sorted;
    }

    template <bool INVERSE, u32 HALF> DEVICE void stages() {
        if constexpr (HALF > 0) {
            constexpr SkipTwiddles<F, LOG, INVERSE> twiddles;
            UNROLL for (u32 pair = 0; pair < SIZE / 2; pair++) {
                u32 offset = pair % HALF, i = 2 * pair - offset;
                F a = values[i], b = values[i + HALF];
                values[i] = a + b;
                // A constant takes any word, so the difference needs no reduction of its own.
                values[i + HALF] =
                    offset ? F{a.word - b.word + F::P} * twiddles.powers[offset * (SIZE / 2 / HALF)] : a - b;
            }
            stages<INVERSE, HALF / 2>();
        }
    }
};

/// Σ weights[z] * row(z) over one run. With Lagrange weights: the run's polynomial at a point.
/// `four(z)` gives rows z to z + 4, or all rows of a shorter run.
template <class F, class Rows> DEVICE Ext<F> weigh_run(Span<const Ext<F>> weights, Rows four) {
    ExtSum<F> sum;
    if (weights.size < 4) {
        Vector<F, 4> rows = four(0);
        sum.add(weights[0], rows[0]);
        if (weights.size == 2) sum.add(weights[1], rows[1]);
        return sum.value();
    }
    UNROLL_BY_4 for (u32 z = 0; z < u32(weights.size); z += 4) {
        Vector<F, 4> rows = four(z);
        sum.add(weights[z], rows[0], weights[z + 1], rows[1]);
        sum.add(weights[z + 2], rows[2], weights[z + 3], rows[3]);
    }
    return sum.value();
}
