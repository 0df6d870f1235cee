// Poseidon2's arithmetic with quotients and linear layers on the FP64 pipe, which leaves the
// integer pipes only 32-bit multiplies. Faster where FP64 runs at half the rate of FP32.
//
// A number below 2^52 is kept as the subnormal double with the same bits. Sums are then exact,
// products round to whole numbers, and the low word is the number mod 2^32 with no conversion.
// Quotients are rounded down and never too large, so a remainder lies in [0, 1.01 p).
#pragma once
#include "hash/poseidon2.cuh"

template <class F> struct DoubleArithmetic {
    using Field = F;
    using Lane = double;

    static DEVICE double load(F x) { return scale(widen(x.word), R_INV); }
    static DEVICE F store(double x) {
        u32 small = low_word(x) - low_word(mul_toward_zero(x, RECIPROCAL)) * P;
        return {F::below_p(low_word(scale(widen(small), F::R)))};
    }
    /// To (-1.01 p, 1.01 p), keeping the sign.
    static DEVICE double shrink(double x) { return fused(mul_toward_zero(x, RECIPROCAL), -double(P), x); }
    static DEVICE double add(double a, double b) { return a + b; }

    /// sum + x * FACTOR / 2^SHIFT.
    template <int FACTOR, int SHIFT> static DEVICE double scale_add(double x, double sum) {
        if constexpr (SHIFT == 0) {
            return fused(x, FACTOR, sum);
        } else {
            static_assert(FACTOR * FACTOR == 1);
            double whole = mul_nearest(x, double(FACTOR) / (1 << SHIFT)), rest = fused(whole, -FACTOR * double(1 << SHIFT), x);
            return fused(rest, -FACTOR * double((P - 1) >> SHIFT), add_nearest(whole, sum));
        }
    }

    // The 4p in these constants makes any lane non-negative.
    static DEVICE double open_half(double x, const RoundConstants &c, u32 half, u32 i) { return x + c.opening[half][i]; }
    static DEVICE double partial_sbox(double x, const RoundConstants &c, u32 round) { return seventh_power(x + c.partial_double[round], 0); }
    static DEVICE double full_sbox(double x, const RoundConstants &c, u32 round, u32 i) { return seventh_power(x, c.next[round][i]); }

  private:
    static constexpr u32 P = F::P, R_INV = F::plain_power(F::R, P - 2);
    static constexpr double RECIPROCAL = (1 - 0x1p-51) / P;
    /// Scaled so that a square of such products, plus 2^-148, has the quotient in its low word.
    static constexpr double ROOT_RECIPROCAL = 0x1p974 * (1 - 0x1p-51) / Design<F>::SQRT_P;

    static DEVICE double widen(u32 x) { return from_words(0, x); }
    /// a * b - quotient * p + extra, for a quotient below 2^32, whose zero high word it reuses.
    static DEVICE double remainder(u32 a, u32 b, double quotient, u32 extra = 0) {
        return from_words(high_word(quotient), a * b + extra - low_word(quotient) * P);
    }
    static DEVICE double scale(double x, u32 factor) { return remainder(low_word(x), factor, mul_toward_zero(x, factor * RECIPROCAL)); }

    /// x^7 + extra, for x >= 0 and extra < p.
    static DEVICE double seventh_power(double x, u32 extra) {
        double root = mul_toward_zero(x, ROOT_RECIPROCAL), square_quotient = fused_toward_zero(root, root, 0x1p-148);
        u32 x2 = low_word(x) * low_word(x) - low_word(square_quotient) * P;
        double x2_over_p = fused_toward_zero(from_words(high_word(0x1p-148), x2), 0x1p200 * RECIPROCAL, -0x1p52 * RECIPROCAL);
        double x3 = widen(low_word(x) * x2 - low_word(mul_toward_zero(x, x2_over_p)) * P);
        double x5 = remainder(low_word(x3), x2, mul_toward_zero(x3, x2_over_p));
        return remainder(low_word(x5), x2, mul_toward_zero(x5, x2_over_p), extra);
    }
};
