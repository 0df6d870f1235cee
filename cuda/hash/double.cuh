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
    static DEVICE double add_twice(double sum, double x) { return fused(x, 2, sum); }

    // The 4p in these constants makes any lane non-negative.
    static DEVICE double open_half(double x, const RoundConstants &c, u32 half, u32 i) {
        return x + c.opening[half][i];
    }
    static DEVICE double full_sbox(double x, const RoundConstants &c, u32 round, u32 i) {
        return seventh_power(x, c.next[round][i]);
    }

    /// Each lane costs one multiply-add a round. One that is divided by a small power of two keeps
    /// its fraction, in the low bits of its number times UNIT; the others just grow. Either kind is
    /// reduced only when it runs out of room.
    static DEVICE void partial_rounds(double (&lanes)[WIDTH], const RoundConstants &c) {
        for_indices<1, WIDTH>([&](auto i) {
            if constexpr (is_divided(i.VALUE)) lanes[i.VALUE] = mul_nearest(lanes[i.VALUE], UNIT);
        });
        for_indices<0, ROUNDS>([&](auto round) { partial_round<round.VALUE>(lanes, c); });
    }

  private:
    static constexpr u32 ROUNDS = Design<F>::PARTIAL_ROUNDS;
    static constexpr int FRACTION_BITS = 16;
    static constexpr double UNIT = 1 << FRACTION_BITS;

    static constexpr bool is_divided(u32 lane) {
        return 0 < Design<F>::DIAGONAL[lane].shift && Design<F>::DIAGONAL[lane].shift <= FRACTION_BITS;
    }

    /// A larger power of two is inverted: 2^-shift = -(p - 1) / 2^shift, which is then small.
    static constexpr double multiplier(u32 lane) {
        auto [factor, shift] = Design<F>::DIAGONAL[lane];
        return shift <= FRACTION_BITS ? double(factor) / (1 << shift) : -factor * double((F::P - 1) >> shift);
    }

    /// Whether the next round would drop a bit of the lane's fraction, or take it past 2^20 p.
    static constexpr bool is_full_after(u32 lane, u32 round) {
        if (is_divided(lane)) return (round + 1) % (FRACTION_BITS / Design<F>::DIAGONAL[lane].shift) == 0;
        double growth = multiplier(lane) < 0 ? -multiplier(lane) : multiplier(lane), bound = 36;
        bool full = false;
        for (u32 done = 0; done <= round; done++) {
            bound = (full ? 1.01 : bound) * growth + 1.01;
            full = bound * growth + 1.01 > 1 << 20;
        }
        return full;
    }

    /// What x has beyond the nearest whole number of units, and that number.
    static DEVICE double fraction(double x, double &whole) {
        return whole = mul_nearest(x, 1 / UNIT), fused(whole, -UNIT, x);
    }

    template <u32 ROUND> static DEVICE void partial_round(double (&lanes)[WIDTH], const RoundConstants &c) {
        constexpr double PER_UNIT = -double((F::P - 1) >> FRACTION_BITS);
        lanes[0] = seventh_power(lanes[0] + c.partial_double[ROUND], 0);
        // Adding to minus zero costs nothing.
        double sums[2] = {-0.0, -0.0}, whole;
        for_indices<1, WIDTH>([&](auto i) { sums[Index<is_divided(i.VALUE)>::VALUE] += lanes[i.VALUE]; });
        double rest = fraction(sums[1], whole);
        double sum = shrink(fused(rest, PER_UNIT, add_nearest(whole, sums[0])) + lanes[0]),
               sum_in_units = mul_nearest(sum, UNIT);

        for_indices<0, WIDTH>([&](auto i) {
            constexpr bool DIVIDED = is_divided(i.VALUE), LAST = ROUND + 1 == ROUNDS;
            constexpr double MULTIPLIER = multiplier(i.VALUE);
            double &lane = lanes[i.VALUE];
            lane = fused(lane, MULTIPLIER, DIVIDED ? sum_in_units : sum);
            if constexpr (i.VALUE > 0 && (LAST || is_full_after(i.VALUE, ROUND))) {
                if constexpr (DIVIDED) rest = fraction(lane, whole);
                lane = !DIVIDED ? shrink(lane) : LAST ? fused(rest, PER_UNIT, whole) : fused(rest, -double(F::P), lane);
            }
        });
    }

    static constexpr u32 P = F::P, R_INV = F::plain_power(F::R, P - 2);
    static constexpr double RECIPROCAL = (1 - 0x1p-51) / P;
    /// Scaled so that a square of such products, plus 2^-148, has the quotient in its low word.
    static constexpr double ROOT_RECIPROCAL = 0x1p974 * (1 - 0x1p-51) / Design<F>::SQRT_P;

    static DEVICE double widen(u32 x) { return from_words(0, x); }
    /// a * b - quotient * p + extra, for a quotient below 2^32, whose zero high word it reuses.
    static DEVICE double remainder(u32 a, u32 b, double quotient, u32 extra = 0) {
        return from_words(high_word(quotient), a * b + extra - low_word(quotient) * P);
    }
    static DEVICE double scale(double x, u32 factor) {
        return remainder(low_word(x), factor, mul_toward_zero(x, factor * RECIPROCAL));
    }

    /// x^7 + extra, for x >= 0 and extra < p.
    static DEVICE double seventh_power(double x, u32 extra) {
        double root = mul_toward_zero(x, ROOT_RECIPROCAL), square_quotient = fused_toward_zero(root, root, 0x1p-148);
        u32 x2 = low_word(x) * low_word(x) - low_word(square_quotient) * P;
        double x2_over_p =
            fused_toward_zero(from_words(high_word(0x1p-148), x2), 0x1p200 * RECIPROCAL, -0x1p52 * RECIPROCAL);
        double x3 = widen(low_word(x) * x2 - low_word(mul_toward_zero(x, x2_over_p)) * P);
        double x5 = remainder(low_word(x3), x2, mul_toward_zero(x3, x2_over_p));
        return remainder(low_word(x5), x2, mul_toward_zero(x5, x2_over_p), extra);
    }
};
