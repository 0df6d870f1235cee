// The Fiat-Shamir transcript inside a kernel, for rounds too short to be worth a trip to the host.
#pragma once
#include "hash/integer.cuh"

/// A duplex sponge that overwrites its rate, and is sampled from the end of it.
template <class F> struct Sponge {
    F state[WIDTH];
    u32 absorbed, available;
};

/// A sponge with all that a warp needs to advance it.
template <class F> struct DeviceTranscript {
    Sponge<F> sponge;
    F full[FULL_ROUNDS][WIDTH], partial[MAX_PARTIAL_ROUNDS], diagonal[WIDTH];
};

/// Lanes i and i + 16 hold word i, which takes a third of the time of one thread's permutation.
/// The whole warp calls each method, with the same arguments.
template <class F> struct WarpTranscript {
    DeviceTranscript<F> &home;
    F word = home.sponge.state[lane() % WIDTH];
    u32 absorbed = home.sponge.absorbed, available = home.sponge.available;

    DEVICE void observe(Ext<F> value) {
        UNROLL for (u32 k = 0; k < 4; k++) {
            if (lane() % WIDTH == absorbed) word = value.c[k];
            if (++absorbed == RATE) duplex();
        }
    }

    DEVICE Ext<F> sample() {
        Ext<F> value;
        UNROLL for (u32 k = 0; k < 4; k++) {
            if (absorbed || !available) duplex();
            value.c[k] = from_lane(word, --available);
        }
        return value;
    }

    DEVICE void save() const {
        sync_warp();
        if (lane() < WIDTH) home.sponge.state[lane()] = word;
        if (lane() == 0) home.sponge.absorbed = absorbed, home.sponge.available = available;
    }

  private:
    DEVICE void duplex() { word = permute(word, home), absorbed = 0, available = RATE; }

    static DEVICE F from_lane(F x, u32 source) { return {shuffle(x.word, source)}; }
    static DEVICE F sbox(F x, F constant) { return IntegerArithmetic<F>::seventh_power(x.word + (constant.word - F::P)); }

    static DEVICE F external_layer(F x) {
        u32 i = lane(), four = i & ~3;
        F next = from_lane(x, four | (i + 1) % 4), pair = x + next;
        F mixed = (pair + pair) + (next + from_lane(x, i ^ 2) + from_lane(x, four | (i + 3) % 4));
        return (mixed + mixed) + (from_lane(mixed, i ^ 4) + from_lane(mixed, i ^ 8) + from_lane(mixed, i ^ 12));
    }

    static OUTLINED F permute(F x, const DeviceTranscript<F> &constants) {
        u32 i = lane() % WIDTH;
        F full[FULL_ROUNDS], diagonal = constants.diagonal[i];
        UNROLL for (u32 round = 0; round < FULL_ROUNDS; round++) full[round] = constants.full[round][i];

        x = external_layer(x);
        UNROLL for (u32 round = 0; round < FULL_ROUNDS / 2; round++) x = external_layer(sbox(x, full[round]));
        // Every lane follows word 0, so that its S-box runs beside the sum of the others.
        static_assert(Design<F>::DIAGONAL[0].factor == -2 && Design<F>::DIAGONAL[0].shift == 0);
        F first = from_lane(x, 0);
        UNROLL for (u32 round = 0; round < Design<F>::PARTIAL_ROUNDS; round++) {
            F others = F::of_word_sum(warp_sum(0 < lane() && lane() < WIDTH ? x.word : 0));
            first = sbox(first, constants.partial[round]);
            x = x * diagonal + (others + first);
            first = others - first;
        }
        if (i == 0) x = first;
        UNROLL for (u32 round = FULL_ROUNDS / 2; round < FULL_ROUNDS; round++) x = external_layer(sbox(x, full[round]));
        return x;
    }
};
