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

/// Adds every lane's `value` to one sum. The whole warp must call.
template <class F> DEVICE void warp_add(Span<u64> sums, u64 index, Ext<F> value) {
    u64 total = warp_total(value);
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

/// Adds every thread's two values to sums 0 and 1. The whole block must call, once.
template <u32 THREADS, class F> DEVICE void block_add(Span<u64> sums, Ext<F> first, Ext<F> second) {
    u64 total = block_totals<THREADS>(first, second);
    if (thread_in_block() < 8) atomic_add(sums.at(thread_in_block()), total);
}
