// The NTT as a remainder tree: block k holds a polynomial modulo x^n - twiddles[k]^2 and splits
// into its remainders modulo x^(n/2) -+ twiddles[k]. Coefficients go in in order, values come out
// in bit-reversed order, and one table of twiddles serves every size. The stages that would
// transform zero padding are copies, so encoding just skips them.
#pragma once
#include "field/powers.cuh"

/// twiddles[k] = root^(k with its `log_size` bits reversed), for a root of order 2 * 2^log_size.
template <class F> struct FillTwiddles {
    static constexpr u32 THREADS = 256;
    Span<Constant> twiddles;
    F root;
    u32 log_size;

    DEVICE void run() const {
        u64 k = thread_in_grid<THREADS>();
        if (k < twiddles.size) twiddles.set(k, power(root, reverse_bits(k, log_size)).as_constant());
    }
};

/// The last pass of a transform has contiguous tiles, which go fastest if they are aligned and in
/// place, and faster still if they run all their stages. Passes before it have strided tiles. The
/// first may find its coefficients bit-reversed, and may take its tiles in pairs for one more stage.
enum Tiles : u32 { WHOLE, ALIGNED, CONTIGUOUS, STRIDED, FROM_REVERSED, PAIRS, PAIRS_FROM_REVERSED };

/// Spare words keep all three windows of a tile free of bank conflicts, and runs aligned.
DEVICE constexpr u32 padded(u32 i) { return i + i / 32 * 4 + i / 256 * 8; }

template <class F> using NttTile = Vector<F, padded(1 << 13)>;

/// A tile's column, and the bits of its rows above and between its own.
struct TilePlace {
    u32 column, upper, lower;
};

/// Runs the stages of tile bits `low` to `high` on tiles of 2^13 elements. A tile's lowest `low`
/// bits are those of the row; its other bits sit `gap` places higher in the row. Between stages a
/// word is in [0, 2p).
template <class F, u32 TILES> struct NttPass {
    static constexpr bool IS_LAST = TILES <= CONTIGUOUS, IN_PAIRS = TILES >= PAIRS;
    static constexpr u32 THREADS = 256, BLOCKS = IN_PAIRS ? 2 : IS_LAST ? 3 : 4, HELD = 32, LOG_TILE = 13;
    /// A thread loads this many elements.
    static constexpr u32 LOADED = HELD << IN_PAIRS;
    /// These stages run whatever `low` and `high` say, so their twiddles can be loaded early.
    static constexpr u32 SURE_STAGES = TILES == WHOLE || IN_PAIRS ? LOG_TILE : TILES == ALIGNED ? 9 : 0;
    /// Coefficients, repeated to fill a column. If empty, `columns` are read in the same way.
    Span<const F> source;
    Span<F> columns;
    Span<const Constant> twiddles;
    /// What reversed coefficients are multiplied by.
    Powers<F> factors;
    u64 source_column_stride;
    u32 source_row_stride, source_rows;
    u32 rows, width, low, high, gap;
    /// Where the columns start in their codewords.
    u32 first_row;

    DEVICE void run() const {
        SHARED NttTile<F> tile;
        run_at(place(), tile);
    }

    DEVICE void run_at(TilePlace place, NttTile<F> &tile) const {
        auto [column, upper, lower] = place;
        u32 thread = thread_in_block();
        u32 row = (upper << (LOG_TILE + gap)) + (lower << low) + (thread >> low << (low + gap)) + (thread & ((1 << low) - 1));
        u64 first = u64(column) * rows + row;
        upper += first_row >> (LOG_TILE + gap);

        F held[LOADED];
        Span<const F> all = source.size ? source : Span<const F>{columns.data, columns.size};
        load(held, all.from(column * source_column_stride), row);
        if constexpr (IN_PAIRS) {
            Constant twiddle = twiddles[upper / 2];
            UNROLL for (u32 i = 0; i < HELD; i++) butterfly(held[i], held[HELD + i], twiddle);
        }
        transform(held, tile, upper, first, row);
        if constexpr (IN_PAIRS) sync_block(), transform(held + HELD, tile, upper + 1, first + HELD * step(), row);
    }

    /// Of number `index` among a column's `tiles`, or pairs. Neighbours share what they read of the source.
    DEVICE TilePlace strided_place(u32 column, u32 index, u32 tiles) const {
        u32 uppers = tiles >> gap;
        if (source.size) return {column, (index & (uppers - 1)) << IN_PAIRS, index / uppers};
        return {column, index >> gap, index & ((1 << gap) - 1)};
    }

  private:
    /// The last pass goes backwards, and so starts on what is still in the cache. If its twiddles are
    /// too many for the cache, neighbouring blocks share them.
    DEVICE TilePlace place() const {
        u32 block = block_in_grid(), tiles = blocks_in_grid() / width;
        if constexpr (!IS_LAST) return strided_place(block / tiles, block % tiles, tiles);
        u32 log_group = rows > 1 << 21 ? 6 : 0, first = block / tiles >> log_group << log_group;
        u32 size = least(1u << log_group, width - first), within = block - first * tiles;
        return {width - 1 - first - within % size, within / size, 0};
    }

    /// The rows between the elements that a thread loads.
    DEVICE u64 step() const { return IS_LAST ? THREADS : THREADS << gap; }

    /// A thread of a strided pass loads the coefficients that differ in their top five or six bits.
    DEVICE void load(F *held, Span<const F> message, u32 row) const {
        u32 first = row & (source_rows - 1);
        if constexpr (TILES <= ALIGNED) {
            UNROLL for (u32 i = 0; i < HELD; i++) held[i] = message.from(row)[i * THREADS];
        } else if constexpr (TILES == CONTIGUOUS) {
            UNROLL for (u32 i = 0; i < HELD; i++)
                held[i] = message[u64((row + i * THREADS) & (source_rows - 1)) * source_row_stride];
        } else if constexpr (TILES == STRIDED || TILES == PAIRS) {
            u64 at = u64(first) * source_row_stride, apart = step() * source_row_stride;
            UNROLL for (u32 i = 0; i < LOADED; i++, at += apart) held[i] = {load_with_neighbours(message.at(at).word)};
        } else {
            auto values = message.template load<LOADED>(reverse_bits(first, 31 - leading_zeros(source_rows)));
            Constant own = factors.at(first).as_constant();
            UNROLL for (u32 i = 0; i < LOADED; i++) {
                u32 top = i << !IN_PAIRS, reversed = 0;
                UNROLL for (u32 bit = 0; bit < 6; bit++) reversed |= (top >> bit & 1) << (5 - bit);
                held[i] = {F::times_below_2p(F::times_below_2p(values[reversed].word, own), factors.top[top])};
            }
        }
    }

    /// Runs the stages of the tile that is part of block `upper`, and stores it. The thread's first
    /// element is at `first` of the columns, in this `row`.
    DEVICE void transform(F *held, NttTile<F> &tile, u32 upper, u64 first, u32 row) const {
        u32 thread = thread_in_block();
        stages<8, 5>(held, upper);
        if (IS_LAST || IN_PAIRS || low < 8) regroup<8, 3>(held, tile), stages<3, 5>(held, upper);
        if constexpr (IS_LAST) {
            regroup<3, 0>(held, tile), stages<0, 3>(held, upper);
            store_runs(held, tile, columns.from(first - thread), row - thread);
        } else {
            // With only three adjacent bits, window 3 stores runs as long as window 8 does.
            u64 apart = step();
            if (IN_PAIRS || low == 3) first += u64(thread / 8) * (8 * HELD - 8) << gap, apart = 8 << gap;
            else if (low < 8) regroup<3, 8>(held, tile);
            UNROLL for (u64 i = 0, at = first; i < HELD; i++, at += apart) columns.set(at, held[i]);
        }
    }

    static DEVICE void butterfly(F &even, F &odd, Constant twiddle) {
        u32 a = F::below_p(even.word), b = (odd * twiddle).word;
        even = {a + b}, odd = {a - b + F::P};
    }

    /// In window 8 or 3 a thread holds the elements that differ in those five bits of the tile. In
    /// window 0 it holds four runs of eight, so that a warp's twiddles and results are adjacent.
    template <u32 WINDOW> static DEVICE constexpr u32 offset(u32 i) { return WINDOW ? i << WINDOW : i / 8 << 11 | i % 8; }
    template <u32 WINDOW> static DEVICE u32 base() {
        u32 thread = thread_in_block();
        return WINDOW ? (thread >> WINDOW << (WINDOW + 5)) + thread % (1 << WINDOW) : 8 * thread;
    }

    /// Runs the stages of the window's lowest COUNT bits.
    template <u32 WINDOW, u32 COUNT> DEVICE void stages(F *held, u32 upper) const {
        constexpr u32 BIT = COUNT - 1, HALF = 1 << BIT, SHIFT = WINDOW + COUNT;
        constexpr bool ALONE = COUNT == (WINDOW ? 5 : 3);
        if (SHIFT <= SURE_STAGES || (low < SHIFT && SHIFT <= high)) {
            Span<const Constant> own = twiddles.from(((upper << LOG_TILE) + base<WINDOW>()) >> SHIFT);
            Vector<Constant, 2> two;
            UNROLL for (u32 pair = 0; pair < HELD / 2; pair++) {
                u32 i = 2 * pair - pair % HALF, at = offset<WINDOW>(i) >> SHIFT;
                if (ALONE && pair % HALF == 0) two[0] = own[at];
                if (!ALONE && pair % (2 * HALF) == 0) two = own.template load<2>(at);
                butterfly(held[i], held[i + HALF], two[ALONE ? 0 : at % 2]);
            }
        }
        if constexpr (BIT > 0) stages<WINDOW, BIT>(held, upper);
    }

    /// Each thread writes only the places that it last read, so one barrier is enough.
    template <u32 FROM, u32 TO> static DEVICE void regroup(F *held, NttTile<F> &tile) {
        UNROLL for (u32 i = 0; i < HELD; i++) tile[padded(base<FROM>()) + padded(offset<FROM>(i))] = held[i];
        sync_block();
        UNROLL for (u32 i = 0; i < HELD; i++) held[i] = tile[padded(base<TO>()) + padded(offset<TO>(i))];
    }

    /// From window 0 to the part of a column whose first row this is. A warp passes its runs through
    /// the places that it last read, so that each store fills whole sectors.
    DEVICE void store_runs(F *held, NttTile<F> &tile, Span<F> part, u32 row) const {
        UNROLL for (u32 i = 0; i < HELD; i++) tile[padded(base<0>()) + padded(offset<0>(i))] = {F::below_p(held[i].word)};
        sync_warp();
        u32 own = 8 * WARP * warp_in_block() + 4 * lane();
        UNROLL for (u32 i = 0; i < HELD; i += 4) {
            u32 at = offset<0>(i - i % 8) + i % 8 * WARP;
            const F &first = tile[padded(own) + padded(at)];
            if constexpr (TILES <= ALIGNED) copy_four_for_later(&part.at(own + at).word, &first.word);
            else UNROLL for (u32 j = 0; j < 4; j++) if (row + own + at + j < rows) part.set(own + at + j, (&first)[j]);
        }
    }
};
