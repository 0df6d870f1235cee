// The tensor cores' product of bytes, and its twin for the host.
#pragma once
#include "device/kernel.cuh"

/// A warp's share of 32 lines of 32 bytes. With g = lane / 4 and t = lane % 4, entry i has quarter t
/// of each half of line 8i + g.
using ByteLines = u32[4][2];

/// Adds the products of each row with each column. The whole warp must call. sums[i][j] are those of
/// row 8i + g with columns 8j + 2t and the next.
template <bool ROWS_SIGNED, bool COLUMNS_SIGNED>
DEVICE void multiply_bytes(i32 (&sums)[4][4][2], const ByteLines &rows, const ByteLines &columns) {
#ifdef __CUDACC__
#define MMA(types)                                                                                               \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." types ".s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+r"(sums[i][j][0]), "+r"(sums[i][j][1]), "+r"(sums[i + 1][j][0]), "+r"(sums[i + 1][j][1])             \
        : "r"(rows[i][0]), "r"(rows[i + 1][0]), "r"(rows[i][1]), "r"(rows[i + 1][1]), "r"(columns[j][0]),        \
          "r"(columns[j][1]))
    UNROLL for (u32 n = 0; n < 8; n++) {
        u32 i = n / 4 * 2, j = n % 4;
        if constexpr (ROWS_SIGNED && COLUMNS_SIGNED) MMA("s8.s8");
        else if constexpr (ROWS_SIGNED) MMA("s8.u8");
        else if constexpr (COLUMNS_SIGNED) MMA("u8.s8");
        else MMA("u8.u8");
    }
#undef MMA
#else
    // Two sets of places take turns, so that one barrier is enough. A lane's eight columns are adjacent.
    static thread_local i32 all_rows[2][32][32], all_columns[2][32][32];
    static thread_local u32 turns[WARP];
    u32 turn = turns[lane()] ^= 1, g = lane() / 4, t = lane() % 4;
    auto byte = [](u32 word, u32 i, bool is_signed) { return is_signed ? i32(word << (24 - 8 * i)) >> 24 : u8(word >> 8 * i); };
    UNROLL for (u32 n = 0; n < 32; n++) {
        u32 i = n / 8, half = n / 4 % 2, k = 16 * half + 4 * t + n % 4;
        all_rows[turn][8 * i + g][k] = byte(rows[i][half], n % 4, ROWS_SIGNED);
        all_columns[turn][k][g / 2 * 8 + 2 * i + g % 2] = byte(columns[i][half], n % 4, COLUMNS_SIGNED);
    }
    sync_warp();
    using Eight [[gnu::vector_size(32), gnu::aligned(4)]] = i32;
    Eight own[4] = {};
    for (u32 k = 0; k < 32; k++)
        UNROLL for (u32 i = 0; i < 4; i++)
            own[i] += all_rows[turn][8 * i + g][k] * reinterpret_cast<Eight &>(all_columns[turn][k][8 * t]);
    UNROLL for (u32 i = 0; i < 4; i++) reinterpret_cast<Eight &>(sums[i]) += own[i];
#endif
}

/// Byte `which` of each half of two words, in order.
DEVICE u32 bytes_of_halves(u32 first, u32 second, u32 which) {
#ifdef __CUDACC__
    return __byte_perm(first, second, which ? 0x7531 : 0x6420);
#else
    auto pair = [which](u32 word) { return (word >> 8 * which & 0xff) | (word >> (8 * which + 8) & 0xff00); };
    return pair(first) | pair(second) << 16;
#endif
}
