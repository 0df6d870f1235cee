// Poseidon2 of width 16 in one thread, over either arithmetic: `integer.cuh` or `double.cuh`.
#pragma once
#include "field/fields.cuh"

constexpr u32 WIDTH = 16, RATE = 8, FULL_ROUNDS = 8, MAX_PARTIAL_ROUNDS = 20;

template <class F> using Digest = Vector<F, RATE>;

/// An entry of the internal layer's diagonal: factor / 2^shift.
struct Diagonal {
    int factor, shift;
};

template <u32 N> struct Index {
    static constexpr u32 VALUE = N;
};

/// Calls `body(Index<i>())` for each i from BEGIN to END, so that it can use i at compile time.
template <u32 BEGIN, u32 END, class Body> DEVICE void for_indices(Body body) {
    if constexpr (BEGIN < END) body(Index<BEGIN>()), for_indices<BEGIN + 1, END>(body);
}

/// What a field's permutation fixes: the S-box x^DEGREE, and its partial rounds.
template <class F> struct Design;

template <> struct Design<BabyBear> {
    static constexpr u32 DEGREE = 7, PARTIAL_ROUNDS = 13;
    static constexpr double SQRT_P = 44869.431921966651972;
};

template <> struct Design<KoalaBear> {
    static constexpr u32 DEGREE = 3, PARTIAL_ROUNDS = 20;
    static constexpr double SQRT_P = 46159.575745450694079;
};

/// The internal layer is DIAGONAL plus a matrix of ones, all divided by 2^32 if SP1.
template <class F, bool SP1> struct InternalLayer;

template <> struct InternalLayer<BabyBear, false> {
    static constexpr Diagonal DIAGONAL[WIDTH] = {{-2, 0}, {1, 0}, {2, 0}, {1, 1}, {3, 0}, {4, 0}, {-1, 1}, {-3, 0},
                                                 {-4, 0}, {1, 8}, {1, 2}, {1, 3}, {1, 27}, {-1, 8}, {-1, 4}, {-1, 27}};
};

template <> struct InternalLayer<KoalaBear, false> {
    static constexpr Diagonal DIAGONAL[WIDTH] = {{-2, 0}, {1, 0}, {2, 0}, {1, 1}, {3, 0}, {4, 0}, {-1, 1}, {-3, 0},
                                                 {-4, 0}, {1, 8}, {1, 3}, {1, 24}, {-1, 8}, {-1, 3}, {-1, 4}, {-1, 24}};
};

template <> struct InternalLayer<KoalaBear, true> {
    static constexpr Diagonal DIAGONAL[WIDTH] = {{-2, 0},   {1, 0},    {2, 0},    {4, 0},    {8, 0},   {16, 0},
                                                 {32, 0},   {64, 0},   {128, 0},  {256, 0},  {512, 0}, {1024, 0},
                                                 {2048, 0}, {4096, 0}, {8192, 0}, {32768, 0}};
};

/// The constants in the forms that the two arithmetics want. They travel as kernel arguments, so an
/// instruction reads them as operands.
struct RoundConstants {
    /// Montgomery words minus p.
    i32 full[FULL_ROUNDS][WIDTH], partial[MAX_PARTIAL_ROUNDS];
    /// Numbers: those of the partial rounds, as `partial_rounds.cuh` has the state, and of the next round.
    u32 partial_numbers[MAX_PARTIAL_ROUNDS], reopening[WIDTH];
    /// Each full round's numbers, pulled back through the linear layer. Zeros end each half.
    u32 before[FULL_ROUNDS + 1][WIDTH];
};

/// SIDE_BY_SIDE states. In a kernel only the threads that `leads` names work, each for that many.
template <class A> struct Poseidon2 {
    using F = typename A::Field;
    using T = typename A::Lane;
    T lanes[WIDTH][SIDE_BY_SIDE];

    static DEVICE bool leads() { return thread_in_block() % SIDE_BY_SIDE == 0; }

    /// Before each permutation, every lane is either set to `word(state)` or kept from the last one.
    template <class Word> DEVICE void set(u32 i, const RoundConstants &constants, Word word) {
        for (u32 state = 0; state < SIDE_BY_SIDE; state++) lanes[i][state] = A::load(word(state), constants, i);
    }
    DEVICE void keep(u32 i, const RoundConstants &constants) {
        for (T &lane : lanes[i]) lane = A::keep(lane, constants, i);
    }

    /// Applies `step` to the lanes of each state.
    template <class Step> DEVICE void each(Step step) {
        for (u32 state = 0; state < SIDE_BY_SIDE; state++) {
            T own[WIDTH];
            UNROLL for (u32 i = 0; i < WIDTH; i++) word_of(own[i]) = word_of(lanes[i][state]);
            step(own);
            UNROLL for (u32 i = 0; i < WIDTH; i++) word_of(lanes[i][state]) = word_of(own[i]);
        }
    }

    DEVICE void permute(const RoundConstants &constants) { rounds(constants), external_layer(); }

    DEVICE void external_layer() {
        each([](T(&own)[WIDTH]) { A::external_layer(own); });
    }

    /// All but the last layer. A trip of the loop ends on the S-boxes, where a lane is smallest.
    DEVICE void rounds(const RoundConstants &constants) {
        auto sboxes = [&](u32 round) {
            UNROLL for (u32 i = 0; i < WIDTH; i++) A::full_sbox(lanes[i], constants, round, i);
        };
        NO_UNROLL for (u32 half = 0, round = 0; half < 2; half++) {
            if (half) {
                external_layer();
                A::partial_rounds(*this, constants);
                sboxes(round++);
            }
            NO_UNROLL for (; round < (half + 1) * FULL_ROUNDS / 2; round++) external_layer(), sboxes(round);
        }
    }

    DEVICE Digest<F> digest(u32 state) const {
        Digest<F> digest;
        UNROLL for (u32 i = 0; i < RATE; i++) digest[i] = A::store(lanes[i][state]);
        return digest;
    }

  private:
    /// GCC does not vectorise a loop that copies a struct.
    static DEVICE u32 &word_of(F &lane) { return lane.word; }
    static DEVICE u64 &word_of(u64 &lane) { return lane; }
};
