// The tensor cores' product of bytes, and its twin for the host.
#pragma once
#include "device/kernel.cuh"

/// sums += a * b, for 16 x 32 bytes times 32 x 8. The whole warp must call. With g = lane / 4 and
/// t = lane % 4, words 0 and 2 of `a` are quarter t of each half of row g, and words 1 and 3 the
/// same of row g + 8; `b` is the same of column g; `sums` are columns 2t and 2t + 1 of those rows.
template <bool A_SIGNED, bool B_SIGNED>
DEVICE void multiply_bytes(i32 (&sums)[4], const u32 (&a)[4], const u32 (&b)[2]) {
#ifdef __CUDACC__
#define MMA(types)                                                                                               \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." types ".s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                                             \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
    if constexpr (A_SIGNED && B_SIGNED) MMA("s8.s8");
    else if constexpr (A_SIGNED) MMA("s8.u8");
    else if constexpr (B_SIGNED) MMA("u8.s8");
    else MMA("u8.u8");
#undef MMA
#else
    // Two sets of places take turns, so that one barrier is enough.
    static thread_local i16 rows[2][16][32], columns[2][8][32];
    static thread_local u32 turns[WARP];
    u32 turn = turns[lane()] ^= 1, g = lane() / 4, t = lane() % 4;
    auto unpack = [t](i16 *line, u32 word, bool is_signed) {
        UNROLL for (u32 i = 0; i < 4; i++)
            line[4 * t + i] = is_signed ? i16((signed char)(word >> 8 * i)) : u8(word >> 8 * i);
    };
    UNROLL for (u32 i = 0; i < 4; i++) unpack(&rows[turn][g + i % 2 * 8][i / 2 * 16], a[i], A_SIGNED);
    UNROLL for (u32 i = 0; i < 2; i++) unpack(&columns[turn][g][i * 16], b[i], B_SIGNED);
    sync_warp();
    UNROLL for (u32 i = 0; i < 4; i++) {
        const i16 *row = rows[turn][g + i / 2 * 8], *column = columns[turn][2 * t + i % 2];
        i32 sum = 0;
        NO_UNROLL for (u32 k = 0; k < 32; k++) sum += row[k] * column[k];
        sums[i] += sum;
    }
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
