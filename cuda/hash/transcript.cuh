// The Fiat-Shamir transcript inside a kernel, for rounds too short to be worth a trip to the host.
#pragma once
#include "field/sums.cuh"
#include "hash/warp.cuh"

/// A duplex sponge that overwrites its rate, and is sampled from the end of it.
template <class F> struct Sponge {
    F state[WIDTH];
    u32 absorbed, available;
};

/// A sponge with all that the blocks of a launch need to advance it.
template <class F> struct DeviceTranscript {
    Sponge<F> sponge;
    WarpPermutation<F> permutation;
    Meeting meeting;
    /// For grinding: how many batches have been taken, and the least witness so far or else p.
    u64 batches;
    u32 witness;
};

/// The whole warp calls each method, with the same arguments.
template <class F> struct WarpTranscript {
    DeviceTranscript<F> &home;
    F word = home.sponge.state[lane() % WIDTH];
    u32 absorbed = home.sponge.absorbed, available = home.sponge.available;

    DEVICE void observe(F value) {
        if (lane() % WIDTH == absorbed) word = value;
        if (++absorbed == RATE) duplex();
    }
    DEVICE void observe(Ext<F> value) {
        UNROLL for (u32 k = 0; k < 4; k++) observe(value.c[k]);
    }

    DEVICE F sample_base() {
        if (absorbed || !available) duplex();
        return from_lane(word, --available);
    }
    DEVICE Ext<F> sample() { return {{sample_base(), sample_base(), sample_base(), sample_base()}}; }

    DEVICE void save() const {
        sync_warp();
        if (lane() < WIDTH) home.sponge.state[lane()] = word;
        if (lane() == 0) home.sponge.absorbed = absorbed, home.sponge.available = available;
    }

  private:
    DEVICE void duplex() { word = home.permutation.permute(word), absorbed = 0, available = RATE; }
};
