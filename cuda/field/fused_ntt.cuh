// Both passes of an NTT in one launch. The last follows the first closely enough to find its tiles in
// the cache, so each value crosses the memory bus once in each direction.
#pragma once
#include "field/ntt.cuh"

/// Blocks take tickets, so one waits only for blocks that have started. The first `lead` tickets are
/// for the first pass, the last as many for the last pass, and those between take turns.
template <class F, u32 LAST_TILES> struct FusedNtt {
    static constexpr u32 THREADS = NttPass<F, STRIDED>::THREADS, BLOCKS = 4;
    NttPass<F, STRIDED> first;
    /// Zeros at first: for each column the tiles that the first pass has stored, and then the tickets.
    Span<u32> counts;
    /// At least a column's tiles, and at most those of all.
    u64 lead;

    DEVICE void run() const {
        SHARED NttTile<F> tile;
        SHARED u32 ticket;
        bool leads = thread_in_block() == 0;
        if (leads) ticket = atomic_add(counts.at(first.width), 1);
        sync_block();

        u32 all = blocks_in_grid() / 2, ahead = lead, turn = ticket - ahead;
        bool is_early = ticket < ahead, is_late = ticket >= 2 * all - ahead, is_last = is_late || (!is_early && turn % 2);
        u32 number = is_early ? ticket : is_late ? ticket - all : turn / 2 + (is_last ? 0 : ahead);
        u32 tiles = first.rows >> first.LOG_TILE, column = number / tiles, index = number % tiles;
        if (is_last) {
            if (leads) {
                while (atomic_load(counts.at(column)) < tiles) {}
                fence();
            }
            sync_block();
            last().run_at({column, index, 0}, tile);
        } else {
            first.run_at(first.strided_place(column, index, tiles), tile);
            sync_block();
            if (leads) fence(), atomic_add(counts.at(column), 1);
        }
    }

  private:
    DEVICE NttPass<F, LAST_TILES> last() const {
        return {.source = {}, .columns = first.columns, .twiddles = first.twiddles, .factors = {},
                .source_column_stride = first.rows, .source_row_stride = 1, .source_rows = first.rows,
                .rows = first.rows, .width = first.width, .low = 0, .high = first.low + first.gap, .gap = 0,
                .first_row = first.first_row};
    }
};
