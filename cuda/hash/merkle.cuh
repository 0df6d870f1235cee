// Merkle trees over rows, and over levels, that lie in bit-reversed order.
#pragma once
#include "hash/arithmetic.cuh"
#include "hash/warp.cuh"

/// Hashes each row of a column-major matrix with an overwriting sponge and no padding.
template <class F, u32 VARIANT> struct HashRows {
    using A = Arithmetic<F, VARIANT>;
    static constexpr bool IS_VECTORISED = A::IS_VECTORISED;
    // No BLOCKS: under a cap of 56 to 80 registers ptxas spills, and left alone it needs fewer.
    static constexpr u32 THREADS = 256;
    RoundConstants constants;
    Span<const F> matrix;
    Span<Digest<F>> digests;
    /// Word i of a row's first eight is at row * entry_words + offsets[i].
    u64 offsets[RATE];
    /// In words, which a row has `entry_words` of for each column.
    u32 width, entry_words;

    DEVICE void run() const {
        u64 row = thread_in_grid<THREADS>(), height = digests.size;
        if (row >= height || !Poseidon2<A>::leads()) return;
        u32 last = least<u64>(SIDE_BY_SIDE, height - row) - 1;
        Poseidon2<A> sponges = {};
        NO_UNROLL for (u32 word = 0; word < width; word += RATE) {
            Span<const F> words = matrix.from(word * height + row * entry_words);
            auto absorb = [&](u32 count) {
                // The last permutation ends here, where the compiler sees which lanes are overwritten.
                sponges.external_layer();
                UNROLL for (u32 i = 0; i < WIDTH; i++) {
                    auto of_row = [&](u32 k) { return words[offsets[i % RATE] + least(k, last) * entry_words]; };
                    if (i < RATE && i < count) sponges.set(i, constants, of_row);
                    else sponges.keep(i, constants);
                }
            };
            // The usual case is compiled without its eight tests.
            if (width - word >= RATE) absorb(RATE);
            else absorb(width - word);
            sponges.rounds(constants);
        }
        sponges.external_layer();
        for (u32 k = 0; k < SIDE_BY_SIDE; k++)
            if (k <= last) digests.set(row + k, sponges.digest(k));
    }
};

/// Compresses each digest with the one `stride` after it.
template <class F, u32 VARIANT> struct CompressPairs {
    using A = Arithmetic<F, VARIANT>;
    static constexpr bool IS_VECTORISED = A::IS_VECTORISED;
    static constexpr u32 THREADS = 128;
    RoundConstants constants;
    Span<const Digest<F>> children;
    Span<Digest<F>> parents;
    u64 stride;

    DEVICE void run() const {
        u64 parent = thread_in_grid<THREADS>();
        if (parent >= parents.size || !Poseidon2<A>::leads()) return;
        u32 last = least<u64>(SIDE_BY_SIDE, parents.size - parent) - 1;
        Digest<F> pairs[SIDE_BY_SIDE][2];
        for (u32 k = 0; k < SIDE_BY_SIDE; k++) {
            u64 own = parent + least(k, last), first = 2 * own - own % stride;
            pairs[k][0] = children[first], pairs[k][1] = children[first + stride];
        }
        Poseidon2<A> states;
        UNROLL for (u32 i = 0; i < WIDTH; i++) states.set(i, constants, [&](u32 k) { return pairs[k][i / RATE][i % RATE]; });
        states.permute(constants);
        for (u32 k = 0; k < SIDE_BY_SIDE; k++)
            if (k <= last) parents.set(parent + k, states.digest(k));
    }
};

/// Up to six levels near the root, where there are too few nodes to give each a thread. A block
/// takes one subtree, and a warp one node of it. The level of n nodes starts at n.
template <class F> struct CompressLevels {
    static constexpr u32 THREADS = 1024;
    Span<const WarpPermutation<F>> permutation;
    Span<Digest<F>> nodes;
    u64 levels;

    DEVICE void run() const {
        NO_UNROLL for (u32 count = 1 << (levels - 1); count; count /= 2) {
            if (warp_in_block() < count) {
                u32 size = count * blocks_in_grid(), parent = warp_in_block() * blocks_in_grid() + block_in_grid();
                F word =
                    permutation.at(0).permute(nodes.at(2 * size + parent + lane() / RATE % 2 * size)[lane() % RATE]);
                if (lane() < RATE) nodes.at(size + parent)[lane()] = word;
            }
            sync_block();
        }
    }
};

/// For each queried leaf: its 2^log_group rows, then its path from the leaf up. One thread a word.
template <class F> struct GatherOpenings {
    static constexpr u32 THREADS = 256;
    Span<const F> matrix;
    /// The level of n nodes starts at n.
    Span<const Digest<F>> nodes;
    Span<const u32> queries;
    Span<F> openings;
    /// The width is in words.
    u32 width, entry_words, log_group, depth;
    /// The rows that `matrix` holds. Other launches gather the rest.
    u32 first_row, rows;

    DEVICE void run() const {
        u64 word = thread_in_grid<THREADS>(), row_words = u64(width) << log_group, each = row_words + depth * RATE;
        if (word >= openings.size) return;
        u32 leaf = queries[word / each];
        u64 offset = word % each;
        if (offset < row_words) {
            u64 row = (u64(reverse_bits(leaf, depth)) << log_group) + reverse_bits(offset / width, log_group) - first_row;
            u64 within = offset % entry_words, column_start = (offset % width - within) * rows;
            if (row < rows) openings.set(word, matrix[column_start + row * entry_words + within]);
        } else {
            u32 level = (offset - row_words) / RATE, bits = depth - level;
            openings.set(word,
                         nodes.at((1u << bits) + reverse_bits(leaf >> level ^ 1, bits))[(offset - row_words) % RATE]);
        }
    }
};

/// picked[i] = nodes[positions[i]].
template <class F> struct GatherDigests {
    static constexpr u32 THREADS = 256;
    Span<const Digest<F>> nodes;
    Span<const u64> positions;
    Span<Digest<F>> picked;

    DEVICE void run() const {
        u64 i = thread_in_grid<THREADS>();
        if (i < picked.size) picked.set(i, nodes[positions[i]]);
    }
};
