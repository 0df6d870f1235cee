// BLAKE3 of a buffer of whole words, with a thread for each chunk and then for each parent.
#pragma once
#include "device/kernel.cuh"

namespace blake3 {

using Chain = Vector<u32, 8>;
using Block = Vector<u32, 16>;
enum Flag : u32 { CHUNK_START = 1, CHUNK_END = 2, PARENT = 4, ROOT = 8 };

DEVICE Chain initial() {
    return {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

DEVICE u32 rotate(u32 x, u32 bits) { return x >> bits | x << (32 - bits); }

DEVICE Chain compress(Chain chain, Block message, u32 chunk, u32 bytes, u32 flags) {
    Chain iv = initial();
    u32 state[16] = {0, 0, 0, 0, 0, 0, 0, 0, iv[0], iv[1], iv[2], iv[3], chunk, 0, bytes, flags};
    UNROLL for (u32 i = 0; i < 8; i++) state[i] = chain[i];
    UNROLL for (u32 round = 0; round < 7; round++) {
        // Four columns of the state, and then four diagonals.
        UNROLL for (u32 line = 0; line < 8; line++) {
            auto word = [&](u32 row) -> u32 & { return state[4 * row + (line + line / 4 * row) % 4]; };
            u32 &a = word(0), &b = word(1), &c = word(2), &d = word(3);
            a += b + message[2 * line], d = rotate(d ^ a, 16), c += d, b = rotate(b ^ c, 12);
            a += b + message[2 * line + 1], d = rotate(d ^ a, 8), c += d, b = rotate(b ^ c, 7);
        }
        // Hex digit i, from the lowest, is the word that moves to place i.
        constexpr u64 SCHEDULE = 0x8fe95cb1d407a362;
        Block before = message;
        UNROLL for (u32 i = 0; i < 16; i++) message[i] = before[SCHEDULE >> 4 * i & 15];
    }
    UNROLL for (u32 i = 0; i < 8; i++) chain[i] = state[i] ^ state[8 + i];
    return chain;
}

} // namespace blake3

/// `bytes` are one or more whole words, from a 16-byte boundary.
struct HashChunks {
    static constexpr u32 THREADS = 64, CHUNK = 256, BLOCK = 16;
    Span<const u8> bytes;
    Span<blake3::Chain> chains;

    DEVICE void run() const {
        using namespace blake3;
        Span<const u32> words = {reinterpret_cast<const u32 *>(bytes.data), bytes.size / 4};
        u64 chunk = thread_in_grid<THREADS>(), first = chunk * CHUNK, end = least(first + CHUNK, words.size);
        if (chunk >= chains.size) return;
        Chain chain = initial();
        NO_UNROLL for (u64 at = first; at < end; at += BLOCK) {
            u32 count = least<u64>(end - at, BLOCK), last = chains.size == 1 ? CHUNK_END | ROOT : CHUNK_END;
            Block block;
            if (count == BLOCK) block = words.load<BLOCK>(at);
            else UNROLL for (u32 i = 0; i < BLOCK; i++) block[i] = i < count ? words[at + i] : 0;
            u32 flags = (at == first ? CHUNK_START : 0u) | (at + count == end ? last : 0);
            chain = compress(chain, block, chunk, 4 * count, flags);
        }
        chains.set(chunk, chain);
    }
};

/// Joins the chains in pairs. An odd one at the end moves up as it is.
struct HashParents {
    static constexpr u32 THREADS = 64;
    Span<const blake3::Chain> children;
    Span<blake3::Chain> parents;

    DEVICE void run() const {
        using namespace blake3;
        u64 parent = thread_in_grid<THREADS>();
        if (parent >= parents.size) return;
        Chain chain = children[2 * parent];
        if (2 * parent + 1 < children.size) {
            Chain right = children[2 * parent + 1];
            Block block;
            UNROLL for (u32 i = 0; i < 8; i++) block[i] = chain[i], block[8 + i] = right[i];
            chain = compress(initial(), block, 0, 64, parents.size == 1 ? PARENT | ROOT : PARENT);
        }
        parents.set(parent, chain);
    }
};
