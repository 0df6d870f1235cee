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

/// What a field's permutation fixes besides its round constants. The S-box is x^7.
template <class F> struct Design;

template <> struct Design<BabyBear> {
    static constexpr u32 PARTIAL_ROUNDS = 13;
    static constexpr double SQRT_P = 44869.431921966651972;
    static constexpr Diagonal DIAGONAL[WIDTH] = {{-2, 0}, {1, 0}, {2, 0}, {1, 1}, {3, 0}, {4, 0}, {-1, 1}, {-3, 0},
                                                 {-4, 0}, {1, 8}, {1, 2}, {1, 3}, {1, 27}, {-1, 8}, {-1, 4}, {-1, 27}};
};

/// The round constants in the forms that the two arithmetics want. They travel as kernel
/// arguments, so an instruction reads them as operands.
struct RoundConstants {
    /// Montgomery words minus p.
    i32 full[FULL_ROUNDS][WIDTH], partial[MAX_PARTIAL_ROUNDS];
    /// Numbers plus 4p, as subnormals: those of the first round of each half, and the partial ones.
    double opening[2][WIDTH], partial_double[MAX_PARTIAL_ROUNDS];
    /// The next round's numbers, pulled back through the linear layer. Zero at the end of a half.
    u32 next[FULL_ROUNDS][WIDTH];
};

template <class A> struct Poseidon2 {
    using F = typename A::Field;
    using T = typename A::Lane;
    T lanes[WIDTH];

    DEVICE void permute(const RoundConstants &constants) {
        external_layer();
        NO_UNROLL for (u32 half = 0; half < 2; half++) {
            if (half) A::partial_rounds(lanes, constants);
            UNROLL for (u32 i = 0; i < WIDTH; i++) lanes[i] = A::open_half(lanes[i], constants, half, i);
            NO_UNROLL for (u32 round = half * FULL_ROUNDS / 2; round < (half + 1) * FULL_ROUNDS / 2; round++) {
                UNROLL for (u32 i = 0; i < WIDTH; i++) lanes[i] = A::full_sbox(lanes[i], constants, round, i);
                external_layer();
            }
        }
    }

    DEVICE Digest<F> digest() const {
        Digest<F> digest;
        UNROLL for (u32 i = 0; i < RATE; i++) digest[i] = A::store(lanes[i]);
        return digest;
    }

  private:
    /// The circulant (2, 3, 1, 1) on each four lanes, then each lane gains the sum of its column.
    DEVICE void external_layer() {
        UNROLL for (u32 i = 0; i < WIDTH; i += 4) {
            T a = lanes[i], b = lanes[i + 1], c = lanes[i + 2], d = lanes[i + 3];
            T ab = A::add(a, b), cd = A::add(c, d), all = A::add(ab, cd), with_b = A::add(all, b),
              with_d = A::add(all, d);
            lanes[i] = A::add(with_b, ab), lanes[i + 1] = A::add_twice(with_b, c);
            lanes[i + 2] = A::add(with_d, cd), lanes[i + 3] = A::add_twice(with_d, a);
        }
        UNROLL for (u32 j = 0; j < 4; j++) {
            T column = A::add(A::add(lanes[j], lanes[j + 4]), A::add(lanes[j + 8], lanes[j + 12]));
            UNROLL for (u32 i = j; i < WIDTH; i += 4) lanes[i] = A::add(lanes[i], column);
        }
    }
};
