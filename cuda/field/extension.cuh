// The quartic extension F[X] / (X^4 - W).
#pragma once
#include "field/monty.cuh"

template <class F> struct ExtSum;

template <class F> struct Ext {
    F c[4];

    static DEVICE constexpr Ext of(F x) { return {{x, F::zero(), F::zero(), F::zero()}}; }
    static DEVICE constexpr Ext zero() { return of(F::zero()); }
    static DEVICE constexpr Ext one() { return of(F::one()); }

    friend DEVICE Ext operator+(Ext a, Ext b) {
        return {{a.c[0] + b.c[0], a.c[1] + b.c[1], a.c[2] + b.c[2], a.c[3] + b.c[3]}};
    }
    friend DEVICE Ext operator-(Ext a, Ext b) {
        return {{a.c[0] - b.c[0], a.c[1] - b.c[1], a.c[2] - b.c[2], a.c[3] - b.c[3]}};
    }
    friend DEVICE Ext operator-(Ext a) { return zero() - a; }
    friend DEVICE Ext operator*(Ext a, F b) { return {{a.c[0] * b, a.c[1] * b, a.c[2] * b, a.c[3] * b}}; }
    friend DEVICE Ext operator*(Ext a, Constant b) { return {{a.c[0] * b, a.c[1] * b, a.c[2] * b, a.c[3] * b}}; }

    /// Put the factor that a loop reuses on the right: its multiples of W are then computed once.
    friend DEVICE Ext operator*(Ext a, Ext b) {
        ExtSum<F> product;
        product.template add_product<true>(a, b);
        return product.value();
    }

    /// Through the norm to F[X^2], and from there to F. The inverse of zero is zero.
    DEVICE Ext inverse() const {
        Ext conjugate = {{c[0], -c[1], c[2], -c[3]}}, norm = *this * conjugate;
        Ext norm_conjugate = {{norm.c[0], F::zero(), -norm.c[2], F::zero()}};
        return conjugate * norm_conjugate * power((norm * norm_conjugate).c[0], F::P - 2);
    }
};

/// A sum of products in the extension that is reduced once, at the end.
template <class F> struct ExtSum {
    ProductSum<F> c[4];

    DEVICE void add(Ext<F> a, F x) {
        UNROLL for (u32 k = 0; k < 4; k++) c[k].add(a.c[k], x), c[k].trim();
    }
    DEVICE void add(Ext<F> a, F x, Ext<F> b, F y) {
        UNROLL for (u32 k = 0; k < 4; k++) c[k].add(a.c[k], x), c[k].add(b.c[k], y), c[k].trim();
    }
    DEVICE void add(Ext<F> a, Ext<F> b) { add_product<false>(a, b); }

    template <bool FIRST> DEVICE void add_product(Ext<F> a, Ext<F> b) {
        constexpr Constant w = F::constant(F::W);
        F wrapped[7] = {b.c[1] * w, b.c[2] * w, b.c[3] * w, b.c[0], b.c[1], b.c[2], b.c[3]};
        UNROLL for (u32 k = 0; k < 4; k++) {
            UNROLL for (u32 i = 0; i < 4; i++) {
                c[k].add(a.c[i], wrapped[3 + k - i]);
                if (i == 3 || (i == 1 && !FIRST)) c[k].trim();
            }
        }
    }

    DEVICE Ext<F> value() const { return {{c[0].value(), c[1].value(), c[2].value(), c[3].value()}}; }
};

/// a * b + c * d, with one reduction.
template <class F> DEVICE Ext<F> sum_of_products(Ext<F> a, Ext<F> b, Ext<F> c, Ext<F> d) {
    ExtSum<F> sum;
    sum.template add_product<true>(a, b);
    sum.add(c, d);
    return sum.value();
}

/// The line through (0, low) and (1, high), at r.
template <class F> DEVICE Ext<F> fold(Ext<F> low, Ext<F> high, Ext<F> r) { return low + (high - low) * r; }

template <class F> DEVICE Ext<F> from_lane(Ext<F> x, u32 source) {
    return {
        {from_lane(x.c[0], source), from_lane(x.c[1], source), from_lane(x.c[2], source), from_lane(x.c[3], source)}};
}
