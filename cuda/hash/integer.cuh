// Poseidon2's arithmetic on the integer pipes, with signed Montgomery products. Suits every GPU.
#pragma once
#include "hash/poseidon2.cuh"
#include "hash/signed_products.cuh"

template <class F, bool SP1 = false> struct IntegerArithmetic {
    using Field = F;
    using Lane = F;
    static constexpr bool IS_VECTORISED = true;

    static DEVICE F load(F x, const RoundConstants &, u32) { return x; }
    static DEVICE F keep(F x, const RoundConstants &, u32) { return x; }
    static DEVICE F store(F x) { return x; }

    static DEVICE void full_sbox(F (&lane)[SIDE_BY_SIDE], const RoundConstants &c, u32 round, u32 i) {
        sbox(lane, c.full[round][i]);
    }

    /// The circulant (2, 3, 1, 1) on each four lanes, then each lane gains the sum of its column.
    static DEVICE void external_layer(F (&lanes)[WIDTH]) {
        UNROLL for (u32 i = 0; i < WIDTH; i += 4) {
            F a = lanes[i], b = lanes[i + 1], c = lanes[i + 2], d = lanes[i + 3];
            F ab = a + b, cd = c + d, all = ab + cd, with_b = all + b, with_d = all + d;
            lanes[i] = with_b + ab, lanes[i + 1] = with_b + (c + c);
            lanes[i + 2] = with_d + cd, lanes[i + 3] = with_d + (a + a);
        }
        UNROLL for (u32 j = 0; j < 4; j++) {
            F column = (lanes[j] + lanes[j + 4]) + (lanes[j + 8] + lanes[j + 12]);
            UNROLL for (u32 i = j; i < WIDTH; i += 4) lanes[i] = lanes[i] + column;
        }
    }

    template <class States> static DEVICE void partial_rounds(States &states, const RoundConstants &c) {
        NO_UNROLL for (u32 round = 0; round < Design<F>::PARTIAL_ROUNDS; round++) {
            sbox(states.lanes[0], c.partial[round]);
            states.each([](F(&lanes)[WIDTH]) {
                if constexpr (SP1) divided_layer(lanes);
                else internal_layer(lanes);
            });
        }
    }

    /// Of each word plus a `constant` in [-p, 0).
    template <u32 N> static DEVICE void sbox(F (&lane)[N], i32 constant) {
        i32 x[N], square[N], power[N];
        for (u32 k = 0; k < N; k++) x[k] = lane[k].word + constant;
        signed_products<F>(square, x, x), signed_products<F>(power, square, x);
        if constexpr (Design<F>::DEGREE == 7)
            signed_products<F>(square, square, square), signed_products<F>(power, square, power);
        for (u32 k = 0; k < N; k++) lane[k].word = F::non_negative(power[k]);
    }

  private:
    static DEVICE void internal_layer(F (&lanes)[WIDTH]) {
        F sum = lanes[1];
        UNROLL for (u32 i = 2; i <= WIDTH; i++) sum = sum + lanes[i % WIDTH];
        for_indices<0, WIDTH>([&](auto i) {
            constexpr Diagonal entry = InternalLayer<F, SP1>::DIAGONAL[i.VALUE];
            lanes[i.VALUE] = scale_add<entry.factor, entry.shift>(lanes[i.VALUE], sum);
        });
    }

    /// Montgomery's reduction is the division by 2^32.
    static DEVICE void divided_layer(F (&lanes)[WIDTH]) {
        u64 sum = 2 * u64(F::P);
        UNROLL for (u32 i = 0; i < WIDTH; i++) sum += lanes[i].word;
        for_indices<0, WIDTH>([&](auto i) {
            constexpr i64 FACTOR = InternalLayer<F, SP1>::DIAGONAL[i.VALUE].factor;
            lanes[i.VALUE] = F::reduce(sum + FACTOR * lanes[i.VALUE].word);
        });
    }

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
};
