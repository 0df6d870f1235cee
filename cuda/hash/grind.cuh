#pragma once
#include "hash/arithmetic.cuh"
#include "hash/transcript.cuh"

/// Finds and absorbs the least witness after which the next sample has none of the bits of `mask`.
/// Warps take batches of candidates in order, and stop once they are past a witness.
template <class F, u32 VARIANT> struct Grind {
    using A = Arithmetic<F, VARIANT>;
    static constexpr bool IS_VECTORISED = A::IS_VECTORISED;
    static constexpr u32 THREADS = 128;
    RoundConstants constants;
    Span<DeviceTranscript<F>> transcript;
    Span<F> witness;
    /// If not empty, gets the challenge that follows.
    Span<Ext<F>> challenge;
    u32 mask;

    DEVICE void run() const {
        DeviceTranscript<F> &home = transcript.at(0);
        u32 first = thread_in_grid<THREADS>() - lane();
        while (first < shuffle(atomic_load(home.witness), 0)) {
            if (Poseidon2<A>::leads()) try_from(first + lane(), home);
            first = blocks_in_grid() * THREADS + WARP * shuffle(lane() ? 0 : atomic_add(home.batches, 1), 0);
        }
        fence();
        sync_block();
        if (warp_in_block() > 0 || !home.meeting.arrive()) return;

        WarpTranscript<F> speaker = {home};
        F found = element(atomic_load(home.witness));
        speaker.observe(found);
        speaker.sample_base();
        Ext<F> drawn = challenge.size ? speaker.sample() : Ext<F>::zero();
        speaker.save();
        if (lane() > 0) return;
        witness.set(0, found), home.batches = 0, home.witness = F::P;
        if (challenge.size) challenge.set(0, drawn);
    }

  private:
    static DEVICE F element(u32 number) { return F::reduce(u64(number) * F::of(F::R).word); }

    DEVICE void try_from(u32 candidate, DeviceTranscript<F> &home) const {
        const Sponge<F> &sponge = home.sponge;
        Poseidon2<A> states;
        UNROLL for (u32 i = 0; i < WIDTH; i++)
            states.set(i, constants, [&](u32 k) { return i == sponge.absorbed ? element(candidate + k) : sponge.state[i]; });
        states.permute(constants);
        for (u32 k = 0; k < SIDE_BY_SIDE; k++)
            if ((states.digest(k)[RATE - 1].number() & mask) == 0) atomic_min(home.witness, candidate + k);
    }
};
