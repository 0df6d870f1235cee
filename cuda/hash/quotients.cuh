// Reduction with quotients from the FP64 pipe, which leaves the integer pipes only 32-bit multiplies.
//
// A number below 2^52 has the bits of a subnormal double. Products of those round to whole numbers,
// and the low word is the number mod 2^32 with no conversion. A quotient is rounded down and never
// too large, so one below 2^40 leaves a remainder in [0, 1.001 p), and two of those fit a word.
#pragma once
#include "hash/poseidon2.cuh"

template <class F> struct Quotients {
    static constexpr u32 P = F::P;

    /// x * FACTOR + extra, reduced. The high word is the quotient's, which is zero if that is below 2^32.
    template <u32 FACTOR> static DEVICE u64 scale(u64 x, u32 extra = 0) {
        return remainder(x, FACTOR, FACTOR * RECIPROCAL, extra);
    }

    /// x * factor + extra, which must stay below 2^52.
    static DEVICE u64 grow(u64 x, u32 factor, u64 extra) {
        double grown = fused_toward_zero(subnormal(x), factor, subnormal(extra));
        return u64(high_word(grown)) << 32 | low_word(grown);
    }

    /// x^DEGREE + extra, for x < 72 p and extra < p. The square alone may reach 1.01 p.
    static DEVICE u32 sbox(u64 x, u32 extra) {
        double root = mul_toward_zero(subnormal(x), ROOT_RECIPROCAL);
        u32 square = u32(x) * u32(x) - low_word(fused_toward_zero(root, root, 0x1p-148)) * P;
        double over_p =
            fused_toward_zero(from_words(high_word(0x1p-148), square), 0x1p200 * RECIPROCAL, -0x1p52 * RECIPROCAL);
        if constexpr (Design<F>::DEGREE == 7) x = remainder(u32(remainder(x, square, over_p, 0)), square, over_p, 0);
        return remainder(x, square, over_p, extra);
    }

  private:
    static constexpr double RECIPROCAL = (1 - 0x1p-51) / P;
    /// Scaled so that a square of such products, plus 2^-148, has the quotient in its low word.
    static constexpr double ROOT_RECIPROCAL = 0x1p974 * (1 - 0x1p-51) / Design<F>::SQRT_P;

    static DEVICE double subnormal(u64 x) { return from_words(x >> 32, x); }

    static DEVICE u64 remainder(u64 x, u32 factor, double factor_over_p, u32 extra) {
        double quotient = mul_toward_zero(subnormal(x), factor_over_p);
        return u64(high_word(quotient)) << 32 | mul_add_low(low_word(quotient), -P, mul_add_low(x, factor, extra));
    }
};
