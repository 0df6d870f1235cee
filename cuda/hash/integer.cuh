// Poseidon2's arithmetic on the integer pipes, with signed Montgomery products. Suits every GPU.
#pragma once
#include "hash/poseidon2.cuh"

template <class F> struct IntegerArithmetic {
    using Field = F;
    using Lane = F;

    static DEVICE F load(F x) { return x; }
    static DEVICE F store(F x) { return x; }
    static DEVICE F shrink(F x) { return x; }
    static DEVICE F add(F a, F b) { return a + b; }
    static DEVICE F add_twice(F sum, F x) { return sum + (x + x); }

    static DEVICE F open_half(F x, const RoundConstants &, u32, u32) { return x; }
    static DEVICE F full_sbox(F x, const RoundConstants &c, u32 round, u32 i) {
        return seventh_power(x.word + c.full[round][i]);
    }

    static DEVICE void partial_rounds(F (&lanes)[WIDTH], const RoundConstants &c) {
        NO_UNROLL for (u32 round = 0; round < Design<F>::PARTIAL_ROUNDS; round++) {
            lanes[0] = seventh_power(lanes[0].word + c.partial[round]);
            F sum = lanes[1];
            UNROLL for (u32 i = 2; i <= WIDTH; i++) sum = sum + lanes[i % WIDTH];
            for_indices<0, WIDTH>([&](auto i) {
                constexpr Diagonal entry = Design<F>::DIAGONAL[i.VALUE];
                lanes[i.VALUE] = scale_add<entry.factor, entry.shift>(lanes[i.VALUE], sum);
            });
        }
    }

    /// For a word in [-p, p).
    static DEVICE F seventh_power(i32 x) {
        i32 square = mul(x, x);
        return {F::non_negative(mul(mul(square, square), mul(square, x)))};
    }

  private:
    /// sum + x * FACTOR / 2^SHIFT.
    template <int FACTOR, int SHIFT> static DEVICE F scale_add(F x, F sum) {
        // 2^-SHIFT = -(p - 1) / 2^SHIFT
        if constexpr (SHIFT)
            x = {F::non_negative((x.word >> SHIFT) - (x.word & ((1u << SHIFT) - 1)) * ((F::P - 1) >> SHIFT))};
        constexpr int SIZE = FACTOR < 0 ? -FACTOR : FACTOR;
        static_assert(1 <= SIZE && SIZE <= 4);
        F twice = x + x, scaled = SIZE == 1 ? x : SIZE == 2 ? twice : SIZE == 3 ? twice + x : twice + twice;
        return FACTOR > 0 ? sum + scaled : sum - scaled;
    }

    /// a * b / 2^32 in (-p, p) for a, b in [-p, p): three instructions and no correction.
    static DEVICE i32 mul(i32 a, i32 b) {
        i64 product = mul_wide_signed(a, b);
        return mul_add_high_signed(u32(product) * F::P_INV, -i32(F::P), product);
    }
};
