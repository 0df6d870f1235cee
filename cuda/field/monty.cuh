// Prime fields below 2^31 in Montgomery form, with the same words as Plonky3's `MontyField31`.
#pragma once
#include "device/kernel.cuh"

/// A multiplier known ahead of time, in ordinary form, with floor(value * 2^32 / p).
struct alignas(8) Constant {
    u32 value, quotient;
};

/// `Traits` gives the modulus P, a ROOT of order 2^TWO_ADICITY, and the W of X^4 - W.
template <class Traits> struct Monty {
    static constexpr u32 P = Traits::P, W = Traits::W;
    static constexpr u32 R = (1ull << 32) % P;
    /// 1 / p modulo 2^32, as p = 1 + k * 2^16.
    static constexpr u32 P_INV = 2 - P;
    static_assert(P < 1u << 31 && P * P_INV == 1);

    /// The element times 2^32, in [0, p).
    u32 word;

    static DEVICE constexpr Monty zero() { return {0}; }
    static DEVICE constexpr Monty one() { return {R}; }
    /// For a number known at compile time.
    static DEVICE constexpr Monty of(u32 number) { return {u32(u64(number) * R % P)}; }
    static DEVICE constexpr Constant constant(u32 value) { return {value, u32((u64(value) << 32) / P)}; }

    /// base^exponent on ordinary numbers, for constants.
    static constexpr u32 plain_power(u64 base, u64 exponent) {
        u64 result = 1;
        for (; exponent; exponent >>= 1, base = base * base % P)
            if (exponent & 1) result = result * base % P;
        return result;
    }
    static constexpr u32 plain_root(u32 log_order) {
        return plain_power(Traits::ROOT, 1ull << (Traits::TWO_ADICITY - log_order));
    }

    /// [0, 2p) to [0, p).
    static DEVICE u32 below_p(u32 x) { return least_with_offset(x, -P); }
    /// (-p, p) to [0, p).
    static DEVICE u32 non_negative(u32 x) { return least_with_offset(x, P); }
    /// x / 2^32, for x < p * 2^32.
    static DEVICE Monty reduce(u64 x) { return {below_p(mul_add_high(u32(x) * -P_INV, P, x))}; }
    /// The element whose word is congruent to a sum of up to 2^32 words.
    static DEVICE Monty of_word_sum(u64 sum) { return reduce(sum) * of(R); }
    /// The same for up to 32 words, in fewer steps.
    static DEVICE Monty of_small_word_sum(u64 sum) {
        return {below_p(u32(sum) - (u32(sum >> 16) * u32((1ull << 41) / P) >> 25) * P)};
    }

    /// The element as a number in [0, p).
    DEVICE u32 number() const { return reduce(word).word; }
    DEVICE Constant as_constant() const { return {number(), word * -P_INV}; }

    friend DEVICE Monty operator+(Monty a, Monty b) { return {below_p(a.word + b.word)}; }
    friend DEVICE Monty operator-(Monty a, Monty b) { return {non_negative(a.word - b.word)}; }
    friend DEVICE Monty operator-(Monty a) { return zero() - a; }
    friend DEVICE Monty operator*(Monty a, Monty b) { return reduce(u64(a.word) * b.word); }
    friend DEVICE Monty operator*(Monty a, Constant b) { return {below_p(times_below_2p(a.word, b))}; }
    /// For any word. One high multiply, where a general product takes two.
    static DEVICE u32 times_below_2p(u32 word, Constant b) { return word * b.value - mul_high(word, b.quotient) * P; }
};

template <class Traits> DEVICE Monty<Traits> from_lane(Monty<Traits> x, u32 source) {
    return {shuffle(x.word, source)};
}

/// For a field or its extension.
template <class T> DEVICE T power(T base, u64 exponent) {
    T result = T::one();
    NO_UNROLL for (; exponent; exponent >>= 1, base = base * base)
        if (exponent & 1) result = result * base;
    return result;
}

/// A sum of products that is reduced once, at the end.
template <class F> struct ProductSum {
    /// Below 2p * 2^32. That is room for four products from zero, and for two more after each trim.
    u64 sum = 0;

    DEVICE void add(F a, F b) { sum = mul_add_wide(a.word, b.word, sum); }
    DEVICE void trim() { sum = u64(F::below_p(sum >> 32)) << 32 | u32(sum); }
    /// Call after `trim`.
    DEVICE F value() const { return F::reduce(sum); }
};
