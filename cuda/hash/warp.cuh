// Poseidon2 across a warp, where latency matters more than throughput. Lanes i and i + 16 hold
// word i, which takes a third of the time of one thread's permutation.
#pragma once
#include "hash/integer.cuh"

template <class F> struct WarpPermutation {
    F full[FULL_ROUNDS][WIDTH], partial[MAX_PARTIAL_ROUNDS], diagonal[WIDTH];
    /// The factor of the whole internal layer, whose diagonal starts with -2.
    F scale;

    /// The whole warp must call.
    OUTLINED F permute(F x) const {
        u32 i = lane() % WIDTH;
        F own[FULL_ROUNDS], factor = diagonal[i];
        UNROLL for (u32 round = 0; round < FULL_ROUNDS; round++) own[round] = full[round][i];

        x = external_layer(x);
        UNROLL for (u32 round = 0; round < FULL_ROUNDS / 2; round++) x = external_layer(sbox(x, own[round]));
        // Every lane follows word 0, so that its S-box runs beside the sum of the others.
        F first = from_lane(x, 0), common = scale;
        UNROLL for (u32 round = 0; round < Design<F>::PARTIAL_ROUNDS; round++) {
            F others = F::of_small_word_sum(warp_sum(0 < lane() && lane() < WIDTH ? x.word : 0));
            first = sbox(first, partial[round]);
            x = x * factor + (others + first);
            first = others - first;
            if (common.word != F::one().word) x = x * common, first = first * common;
        }
        if (i == 0) x = first;
        UNROLL for (u32 round = FULL_ROUNDS / 2; round < FULL_ROUNDS; round++) x = external_layer(sbox(x, own[round]));
        return x;
    }

  private:
    static DEVICE F sbox(F x, F constant) {
        F alone[] = {x};
        IntegerArithmetic<F>::sbox(alone, constant.word - F::P);
        return alone[0];
    }

    static DEVICE F external_layer(F x) {
        u32 i = lane(), four = i & ~3;
        F next = from_lane(x, four | (i + 1) % 4), pair = x + next;
        F mixed = (pair + pair) + (next + from_lane(x, i ^ 2) + from_lane(x, four | (i + 3) % 4));
        return (mixed + mixed) + (from_lane(mixed, i ^ 4) + from_lane(mixed, i ^ 8) + from_lane(mixed, i ^ 12));
    }
};
