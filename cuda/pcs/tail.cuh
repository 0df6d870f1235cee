// The end of a stacked vector, where columns have shrunk to one entry each. Columns are stacked
// tallest first, so the finished ones lie together, and later rounds fold neighbours into each other.
#pragma once
#include "hash/transcript.cuh"

/// One commitment's tail in one round: `entering` columns from `first_entering` on, and then the
/// `old` entries of the last round, folded. It lies at `start` in both rounds' buffers.
struct Tail {
    u32 start, old, first_entering, entering;
};

/// Writes each tail, and adds its part of the round's polynomial to the transcript's meeting.
template <class F> struct TailRound {
    static constexpr u32 THREADS = 64;
    /// A value and its weight.
    using Entry = Vector<Ext<F>, 2>;
    Span<const Tail> tails;
    Span<const Entry> old;
    Span<Entry> entries;
    /// For each column: its value once it has finished, its power of lambda, and where the weight
    /// of its group lies in `group_weights`, still to be folded by the last challenge if there is one.
    Span<const u64> values;
    Span<const Ext<F>> powers;
    Span<const u32> places;
    Span<const Ext<F>> group_weights, last_challenge;
    Span<DeviceTranscript<F>> transcript;

    DEVICE void run() const {
        u32 blocks_each = blocks_in_grid() / tails.size,
            i = 2 * (block_in_grid() % blocks_each * THREADS + thread_in_block());
        Tail tail = tails[block_in_grid() / blocks_each];
        Entry low = next_entry(tail, i), high = next_entry(tail, i + 1);
        u64 total =
            block_totals<THREADS>(high[0] * high[1], (high[0] + high[0] - low[0]) * (high[1] + high[1] - low[1]));
        if (warp_in_block() == 0) transcript.at(0).meeting.add(total);
    }

  private:
    DEVICE Entry next_entry(Tail tail, u32 i) const {
        u32 source = 2 * (i - tail.entering);
        Entry entry = {};
        if (i < tail.entering) {
            u32 column = tail.first_entering + i;
            Ext<F> weight = group_weights[places[column]];
            if (last_challenge.size) weight = fold(weight, group_weights[places[column] + 1], last_challenge[0]);
            entry = {{read_sum<F>(values, column), weight * powers[column]}};
        } else if (source < tail.old) {
            Entry low = old[tail.start + source], high = source + 1 < tail.old ? old[tail.start + source + 1] : entry;
            entry = {{fold(low[0], high[0], last_challenge[0]), fold(low[1], high[1], last_challenge[0])}};
        } else {
            return entry;
        }
        entries.set(tail.start + i, entry);
        return entry;
    }
};
