// Tables of multilinear polynomials. Variable 0 is the lowest bit of an index.
#pragma once
#include "field/extension.cuh"

/// Entry 2^k + y is eq(the last k coordinates of `point`, y).
template <class F> DEVICE Ext<F> eq_suffix_entry(Span<const Ext<F>> point, u32 entry) {
    Ext<F> product = Ext<F>::one();
    for (u64 i = point.size - (31 - leading_zeros(entry)); entry > 1; entry >>= 1, i++)
        product = product * (entry & 1 ? point[i] : Ext<F>::one() - point[i]);
    return product;
}

template <class F> struct FillEqSuffixes {
    static constexpr u32 THREADS = 256;
    Span<const Ext<F>> point;
    Span<Ext<F>> tables;

    DEVICE void run() const {
        u64 entry = thread_in_grid<THREADS>();
        if (entry && entry < tables.size) tables.set(entry, eq_suffix_entry(point, entry));
    }
};

/// table[y] = Π factors[2i + bit i of y]. A thread fills the 16 entries that differ in the top
/// four bits, or one entry of a shorter table.
template <class F> struct FillProducts {
    static constexpr u32 THREADS = 256;
    Span<const Ext<F>> factors;
    Span<Ext<F>> table;

    DEVICE void run() const {
        u32 variables = factors.size / 2, shared = variables < 4 ? variables : variables - 4;
        u64 y = thread_in_grid<THREADS>();
        if (y >> shared) return;
        Ext<F> product = Ext<F>::one();
        for (u32 i = 0; i < shared; i++) product = product * factors[2 * i + (y >> i & 1)];
        if (shared == variables) table.set(y, product);
        else expand<4>(product, y, shared);
    }

    template <u32 LEFT> DEVICE void expand(Ext<F> product, u64 y, u32 variable) const {
        if constexpr (LEFT == 0) table.set(y, product);
        else NO_UNROLL for (u64 bit = 0; bit < 2; bit++)
            expand<LEFT - 1>(product * factors[2 * variable + bit], y | bit << variable, variable + 1);
    }
};

/// Binds the lowest variable to `r`: out[i] = in[2i] + r * (in[2i + 1] - in[2i]).
template <class F> struct Fold {
    static constexpr u32 THREADS = 256;
    Span<const Ext<F>> in;
    Span<Ext<F>> out;
    Ext<F> r;

    DEVICE void run() const {
        u64 i = thread_in_grid<THREADS>();
        if (i < out.size) out.set(i, fold(in[2 * i], in[2 * i + 1], r));
    }
};
