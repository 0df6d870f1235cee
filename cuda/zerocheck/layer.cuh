// A layer of the tree of fractions. Only its live nodes are stored; the rest are 0 / padding.
#pragma once
#include "field/extension.cuh"

template <class F> struct Fraction {
    Ext<F> p, q;
    friend DEVICE Fraction operator+(Fraction a, Fraction b) {
        return {sum_of_products(a.p, b.q, b.p, a.q), a.q * b.q};
    }
};

/// Each run of 256 nodes is transposed, so that a warp reads adjacent words when its lanes take
/// eight nodes each.
DEVICE u32 swizzle(u32 node) { return (node & ~255) | (node & 7) << 5 | (node >> 3 & 31); }

/// A run of numerators is followed by its run of denominators.
DEVICE u64 numerator_place(u32 node) { return u64(node & ~255) + swizzle(node); }

template <class F> DEVICE void store_node(Span<Ext<F>> values, u32 node, Fraction<F> fraction) {
    values.set(numerator_place(node), fraction.p);
    values.set(numerator_place(node) + 256, fraction.q);
}

/// How a layer gives its nodes. The one above the leaves is computed whenever it is read, which
/// costs no more traffic and halves the tree's memory.
enum Source : u32 { LEAVES, SUMS_OF_LEAVES, NODES, FOLDED };

template <class F> struct Layer {
    /// For leaves: numerators in the base field and in order; `values` has only denominators.
    Span<const F> numerators;
    Span<const Ext<F>> values;
    Ext<F> padding;
    u32 stored;
    Source source;

    template <Source SOURCE> DEVICE Fraction<F> node(u32 i) const {
        if constexpr (SOURCE == SUMS_OF_LEAVES) {
            Fraction<F> a = node<LEAVES>(2 * i), b = node<LEAVES>(2 * i + 1);
            ExtSum<F> p;
            p.add(b.q, a.p.c[0], a.q, b.p.c[0]);
            return {p.value(), a.q * b.q};
        } else {
            Fraction<F> fraction = {Ext<F>::zero(), padding};
            if (i < stored) {
                if constexpr (SOURCE == LEAVES) fraction = {Ext<F>::of(numerators[i]), values[swizzle(i)]};
                else fraction = {values[numerator_place(i)], values[numerator_place(i) + 256]};
            }
            return fraction;
        }
    }
};

/// Lays out a caller's fractions: as NODES, or without `numerators` as the denominators of LEAVES.
template <class F> struct ArrangeFractions {
    static constexpr u32 THREADS = 256;
    Span<const Ext<F>> numerators, denominators;
    Span<Ext<F>> values;

    DEVICE void run() const {
        u64 i = thread_in_grid<THREADS>();
        if (i >= denominators.size) return;
        if (numerators.size) store_node(values, i, Fraction<F>{numerators[i], denominators[i]});
        else values.set(swizzle(i), denominators[i]);
    }
};

/// Adds the fractions of a layer in pairs.
template <class F, u32 SOURCE> struct SumPairs {
    static constexpr u32 THREADS = 256;
    Layer<F> children;
    Span<Ext<F>> parents;
    u64 count;

    DEVICE void run() const {
        u64 i = thread_in_grid<THREADS>();
        auto child = [&](u32 node) { return children.template node<Source(SOURCE)>(node); };
        if (i < count) store_node(parents, i, child(2 * i) + child(2 * i + 1));
    }
};
