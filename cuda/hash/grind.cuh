#pragma once
#include "hash/arithmetic.cuh"
#include "hash/transcript.cuh"

/// Finds and absorbs the least witness after which the next sample has none of the bits of `mask`.
/// Warps take batches of candidates in order, and stop once they are past a witness.
template <class F, u32 VARIANT> struct Grind {
    using A = Arithmetic<F, VARIANT>;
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
            if (is_witness(home.sponge, first + lane())) atomic_min(home.witness, first + lane());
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

    DEVICE bool is_witness(const Sponge<F> &sponge, u32 candidate) const {
        Poseidon2<A> state;
        UNROLL for (u32 i = 0; i < WIDTH; i++)
            state.lanes[i] = A::load(i == sponge.absorbed ? element(candidate) : sponge.state[i]);
        state.permute(constants);
        return (A::store(state.lanes[RATE - 1]).number() & mask) == 0;
    }
};
