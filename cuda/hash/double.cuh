// Poseidon2's arithmetic on plain numbers, with quotients from the FP64 pipe. Faster where FP64
// runs at half the rate of FP32.
#pragma once
#include "hash/partial_rounds.cuh"

template <class F, bool SP1> struct DoubleArithmetic {
    using Field = F;
    using Lane = u64;
    using Q = Quotients<F>;
    static constexpr bool IS_VECTORISED = false;

    /// Each constant is added to the words before the linear layer, except after the partial rounds.
    static DEVICE u64 load(F x, const RoundConstants &c, u32 i) {
        return u32(Q::template scale<F::plain_power(F::R, F::P - 2)>(x.word, c.before[0][i]));
    }
    static DEVICE u64 keep(u64 x, const RoundConstants &c, u32 i) { return u32(Q::template scale<1>(x, c.before[0][i])); }
    static DEVICE F store(u64 x) { return {F::below_p(Q::template scale<F::R>(x))}; }

    static DEVICE void full_sbox(u64 (&lane)[SIDE_BY_SIDE], const RoundConstants &c, u32 round, u32 i) {
        for (u64 &x : lane) x = Q::sbox(x, c.before[round + 1][i]);
    }

    /// From words to below 71 p. Each lane gains the sum of its column, and then each four lanes take
    /// the circulant (2, 3, 1, 1). Three terms at a time cost no more than two.
    static DEVICE void external_layer(u64 (&lanes)[WIDTH]) {
        UNROLL for (u32 j = 0; j < 4; j++) {
            u32 last = lanes[j + 12];
            u64 others = add_three(u32(lanes[j]), u32(lanes[j + 4]), u32(lanes[j + 8]));
            UNROLL for (u32 i = j; i < WIDTH; i += 4) lanes[i] = add_three(others, last, u32(lanes[i]));
        }
        UNROLL for (u32 i = 0; i < WIDTH; i += 4) {
            u64 a = lanes[i], b = lanes[i + 1], c = lanes[i + 2], d = lanes[i + 3];
            u64 abc = add_three(a, b, c), with_b = add_three(abc, d, b), with_d = add_three(abc, d, d);
            lanes[i] = add_three(with_b, a, b), lanes[i + 1] = add_three(with_b, c, c);
            lanes[i + 2] = add_three(with_d, c, d), lanes[i + 3] = add_three(with_d, a, a);
        }
    }

    template <class States> static DEVICE void partial_rounds(States &states, const RoundConstants &c) {
        states.each([&](u64(&lanes)[WIDTH]) {
            PartialRounds<F, SP1>::run(lanes, c);
            UNROLL for (u32 i = 0; i < WIDTH; i++) lanes[i] += c.reopening[i];
        });
    }
};
