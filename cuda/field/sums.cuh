// Sums over a grid. Words add up in 64 bits, so the order of the additions cannot change a result.
// Sum number i is words 4i to 4i + 4 of its span; Rust's `Sums` reads them.
#pragma once
#include "field/extension.cuh"

/// To lane k < 4: the warp's total of coefficient k.
template <class F> DEVICE u64 warp_total(Ext<F> value) {
    u64 total = 0;
    UNROLL for (u32 k = 0; k < 4; k++) {
        u64 sum = warp_sum(value.c[k].word);
        if (lane() == k) total = sum;
    }
    return total;
}

/// Adds every lane's `value` to one sum, which has room for 2^32 calls. The whole warp must call.
template <class F> DEVICE void warp_add(Span<u64> sums, u64 index, Ext<F> value) {
    u64 total = F::of_small_word_sum(warp_total(value)).word;
    if (lane() < 4) atomic_add(sums.at(4 * index + lane()), total);
}

/// To thread k < 8: the block's total of word k of the two values. The whole block must call, and
/// pass another barrier before it calls again.
template <u32 THREADS, class F> DEVICE u64 block_totals(Ext<F> first, Ext<F> second) {
    SHARED u64 totals[THREADS / WARP][8];
    u64 low = warp_total(first), high = warp_total(second);
    if (lane() < 4) totals[warp_in_block()][lane()] = low, totals[warp_in_block()][4 + lane()] = high;
    sync_block();
    u64 total = 0;
    if (thread_in_block() < 8) {
        UNROLL for (u32 warp = 0; warp < THREADS / WARP; warp++) total += totals[warp][thread_in_block()];
    }
    return total;
}

/// The value of one sum.
template <class F> DEVICE Ext<F> read_sum(Span<const u64> sums, u64 index) {
    Ext<F> value;
    UNROLL for (u32 k = 0; k < 4; k++) value.c[k] = F::of_word_sum(sums[4 * index + k]);
    return value;
}

/// Two sums, to every lane, from the eight words that the first lanes hold.
template <class F> DEVICE Vector<Ext<F>, 2> spread_totals(u64 total) {
    F word = F::of_word_sum(total);
    Vector<Ext<F>, 2> values;
    UNROLL for (u32 k = 0; k < 8; k++) values[k / 4].c[k % 4] = from_lane(word, k);
    return values;
}

/// Where the blocks of a launch leave two sums, for the last of them to act on. It starts as zeros,
/// and is zeros again after each launch. One whole warp of each block calls.
struct Meeting {
    u64 words[8], arrived;

    /// Lane k < 8 brings word k.
    DEVICE void add(u64 total) {
        if (lane() < 8) atomic_add(words[lane()], total);
    }

    /// Whether every other block has arrived. If so, all that they wrote before can be read.
    DEVICE bool arrive() {
        fence();
        sync_warp();
        if (shuffle(lane() ? 0 : atomic_add(arrived, 1), 0) + 1 < blocks_in_grid()) return false;
        fence();
        if (lane() == 0) arrived = 0;
        return true;
    }

    /// To lane k < 8: word k.
    DEVICE u64 take() { return lane() < 8 ? atomic_exchange(words[lane()], 0) : 0; }
};
