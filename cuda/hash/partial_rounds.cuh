// The partial rounds of `double.cuh`. Three things make them short:
//
// - A lane with a small factor just grows, and is reduced only when it runs out of room.
// - Of two lanes with factors d and -d, a round needs only the mean, which obeys
//   next = d^2 * last + sum. The two lanes take turns to hold the newer mean.
// - SP1's division by 2^32 is left to the end. Until then it costs one factor after each S-box.
#pragma once
#include "hash/quotients.cuh"

template <class F, bool SP1> struct PartialRounds {
    /// Takes lanes below 71 p, and leaves them so.
    static DEVICE void run(u64 (&lanes)[WIDTH], const RoundConstants &c) {
        for_indices<1, WIDTH>([&](auto i) { to_means<i.VALUE>(lanes); });
        lanes[0] += c.partial_numbers[0];
        for_indices<0, ROUNDS>([&](auto r) { round<r.VALUE>(lanes, c); });
        for_indices<0, WIDTH>([&](auto i) { finish<i.VALUE>(lanes); });
    }

  private:
    using Q = Quotients<F>;
    static constexpr u32 P = F::P, ROUNDS = Design<F>::PARTIAL_ROUNDS, HALF = P / 2 + 1;
    /// What each round leaves undone.
    static constexpr u32 DIVISOR = SP1 ? F::R : 1;

    static constexpr u32 times(u64 a, u64 b) { return a * b % P; }
    static constexpr u32 inverse_power(u32 x, u32 exponent) { return F::plain_power(x, u64(exponent) * (P - 2)); }
    static constexpr u32 factor(u32 lane) {
        auto [numerator, shift] = InternalLayer<F, SP1>::DIAGONAL[lane];
        return times(i64(P) + numerator, inverse_power(2, shift));
    }

    /// The lane with the opposite factor, or else `lane` itself.
    static constexpr u32 partner(u32 lane) {
        for (u32 other = 1; lane && other < WIDTH; other++)
            if (factor(lane) + factor(other) == P) return other;
        return lane;
    }
    static constexpr bool is_paired(u32 lane) { return partner(lane) != lane; }
    /// Whether the lane holds the newer mean of a pair as this round starts.
    static constexpr bool leads(u32 lane, u32 round) { return is_paired(lane) && (lane < partner(lane)) == !(round % 2); }
    static constexpr u32 step(u32 lane) { return is_paired(lane) ? times(factor(lane), factor(lane)) : factor(lane); }

    /// In multiples of p: above a lane that was just reduced, and the most that keeps sums below 2^52
    /// and quotients below 2^32.
    static constexpr u64 REDUCED = 3, ROOM = 1 << 17;
    static constexpr u64 bound_after(u32 lane, u32 rounds) {
        u64 bound = is_paired(lane) ? REDUCED : 71;
        for (u32 round = 0; round < rounds; round++) {
            if (leads(lane, round)) continue;
            bound = bound * step(lane) + 2;
            if (bound > ROOM || step(lane) > 1 << 15) bound = REDUCED;
        }
        return bound;
    }

    template <u32 I> static DEVICE void to_means(u64 (&lanes)[WIDTH]) {
        if constexpr (leads(I, 0)) {
            u64 &first = lanes[I], &second = lanes[Index<partner(I)>::VALUE], difference = first + 71ull * P - second;
            first = u32(Q::template scale<HALF>(first + second));
            second = u32(Q::template scale<times(HALF, inverse_power(factor(I), 1))>(difference));
        }
    }

    template <u32 ROUND> static DEVICE void round(u64 (&lanes)[WIDTH], const RoundConstants &c) {
        lanes[0] = Q::sbox(lanes[0], 0);
        if constexpr (SP1 && ROUND > 0) lanes[0] = Q::template scale<inverse_power(DIVISOR, 2 * ROUND)>(lanes[0]);

        WideSum means, singles;
        for_indices<1, WIDTH>([&](auto i) {
            if constexpr (leads(i.VALUE, ROUND)) means.add(lanes[i.VALUE]);
            else if constexpr (!is_paired(i.VALUE)) singles.add(lanes[i.VALUE]);
        });
        if (means.terms) singles.add(means.value()), singles.add(means.value());
        singles.add(lanes[0]);
        u64 sum = Q::template scale<1>(singles.value());

        for_indices<0, WIDTH>([&](auto i) {
            constexpr u32 STEP = step(i.VALUE);
            u64 &lane = lanes[i.VALUE];
            if constexpr (leads(i.VALUE, ROUND)) return;
            // The first lane's factor is -2, and the next constant makes up for the complement.
            else if constexpr (i.VALUE == 0 && ROUND + 1 < ROUNDS)
                lane = add_three(u32(sum), mul_add_low(lane, -2u, ~0u), c.partial_numbers[ROUND + 1]);
            else if constexpr (bound_after(i.VALUE, ROUND + 1) > REDUCED) lane = Q::grow(lane, STEP, sum);
            else if constexpr (ROUND == 0) lane = u32(Q::template scale<STEP>(lane, sum));
            else lane = Q::template scale<STEP>(lane, sum);
        });
    }

    /// These quotients reach 2^48, and leave remainders below 2 p.
    template <u32 I> static DEVICE void finish(u64 (&lanes)[WIDTH]) {
        if constexpr (leads(I, ROUNDS)) {
            u64 &newer = lanes[I], &older = lanes[Index<partner(I)>::VALUE];
            u64 mean = bound_after_rounds<I> > REDUCED ? Q::template scale<1>(newer) : newer;
            u32 offset = Q::template scale<factor(I)>(older);
            newer = mean + offset, older = mean + (2 * P - offset);
        } else if constexpr (!is_paired(I) && (SP1 || bound_after_rounds<I> > 71)) {
            lanes[I] = u32(Q::template scale<inverse_power(DIVISOR, ROUNDS)>(lanes[I]));
        }
    }
    template <u32 I> static constexpr u64 bound_after_rounds = bound_after(I, ROUNDS);

    /// Adds its terms three at a time, where their number is known at compile time.
    struct WideSum {
        u64 sum = 0, waiting = 0;
        u32 terms = 0;

        DEVICE void add(u64 x) {
            if (terms++ == 0) sum = x;
            else if (terms % 2 == 0) waiting = x;
            else sum = add_three(sum, waiting, x);
        }
        DEVICE u64 value() const { return terms % 2 ? sum : sum + waiting; }
    };
};
