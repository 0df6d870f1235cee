#pragma once
#include "hash/arithmetic.cuh"
#include "hash/transcript.cuh"

/// Lowers `least_found` to each witness from `first` on after which the next sample has none of the
/// bits of `mask`. Threads past a witness already found do no work.
template <class F, u32 VARIANT> struct Grind {
    using A = Arithmetic<F, VARIANT>;
    static constexpr u32 THREADS = 256;
    RoundConstants constants;
    Span<u32> least_found;
    Sponge<F> sponge;
    u32 first, mask;

    DEVICE void run() const {
        u64 witness = first + thread_in_grid<THREADS>();
        if (witness >= atomic_load(least_found.at(0))) return;
        F element = F::reduce(witness * F::of(F::R).word);
        Poseidon2<A> state;
        UNROLL for (u32 i = 0; i < WIDTH; i++) state.lanes[i] = A::load(i == sponge.absorbed ? element : sponge.state[i]);
        state.permute(constants);
        if ((A::store(state.lanes[RATE - 1]).number() & mask) == 0) atomic_min(least_found.at(0), witness);
    }
};
