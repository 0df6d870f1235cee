// Merkle trees over rows, and over levels, that lie in bit-reversed order.
#pragma once
#include "hash/arithmetic.cuh"
#include "hash/warp.cuh"

/// Hashes each row of a column-major matrix with an overwriting sponge and no padding.
template <class F, u32 VARIANT> struct HashRows {
    using A = Arithmetic<F, VARIANT>;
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
        if (row >= height) return;
        Poseidon2<A> sponge = {};
        NO_UNROLL for (u32 word = 0; word < width; word += RATE) {
            Span<const F> words = matrix.from(word * height + row * entry_words);
            UNROLL for (u32 i = 0; i < WIDTH; i++) {
                bool overwrite = i < RATE && word + i < width;
                sponge.lanes[i] = overwrite ? A::load(words[offsets[i % RATE]]) : A::shrink(sponge.lanes[i]);
            }
            sponge.permute(constants);
        }
        digests.set(row, sponge.digest());
    }
};

/// Compresses each digest with the one `stride` after it.
template <class F, u32 VARIANT> struct CompressPairs {
    using A = Arithmetic<F, VARIANT>;
    static constexpr u32 THREADS = 128;
    RoundConstants constants;
    Span<const Digest<F>> children;
    Span<Digest<F>> parents;
    u64 stride;

    DEVICE void run() const {
        u64 parent = thread_in_grid<THREADS>(), first = 2 * parent - parent % stride;
        if (parent >= parents.size) return;
        Digest<F> left = children[first], right = children[first + stride];
        Poseidon2<A> state;
        UNROLL for (u32 i = 0; i < RATE; i++)
            state.lanes[i] = A::load(left[i]), state.lanes[RATE + i] = A::load(right[i]);
        state.permute(constants);
        parents.set(parent, state.digest());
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

    DEVICE void run() const {
        u64 word = thread_in_grid<THREADS>(), row_words = u64(width) << log_group, each = row_words + depth * RATE;
        if (word >= openings.size) return;
        u32 leaf = queries[word / each];
        u64 offset = word % each;
        if (offset < row_words) {
            u64 row = (u64(reverse_bits(leaf, depth)) << log_group) + reverse_bits(offset / width, log_group);
            u64 within = offset % entry_words, column_start = (offset % width - within) << (depth + log_group);
            openings.set(word, matrix[column_start + row * entry_words + within]);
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
