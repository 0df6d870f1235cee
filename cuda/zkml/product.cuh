// The exact product of 16-bit matrices. Each value is 256 * a signed byte + an unsigned byte, so the
// tensor cores make it from four products of bytes.
#pragma once
#include "zkml/integers.cuh"
#include "zkml/tensor_core.cuh"

/// Column j has low[j] * low_input + high[j] * high_input. With no limbs there is no bias.
struct Bias {
    Span<const i16> low, high;
    i64 low_input, high_input;
};

/// out[i, j] = bias[j] + 2^lift * Σ a[i, k] * b[j, k], for k from `begin` to `end`. Those are
/// multiples of 32, and at most 2^15 apart, which keeps the sums of bytes within 32 bits.
struct Product {
    /// A warp has a square of TILE rows and columns, and a block four of them.
    static constexpr u32 THREADS = 128, TILE = 32;
    Rows a, b;
    Bias bias;
    Span<i64> out;
    u64 row_stride, column_stride;
    u32 begin, end, lift;
    /// Whether to add to `out` in place of the bias.
    u32 continues;

    /// Eight values of a row. The tensor cores take them in another order, but both sides' alike.
    struct Bytes {
        u32 low[2], high[2];
    };

    static DEVICE Bytes load(const Rows &rows, u32 row, u32 k) {
        // A row past the end gives sums that are not stored.
        u64 place = u64(least(row + lane() / 4, rows.count - 1)) * rows.stride + k + lane() % 4 * 8;
        Span<const u32> pairs = {reinterpret_cast<const u32 *>(rows.values.data), rows.values.size / 2};
        Vector<u32, 4> words = pairs.load<4>(place / 2);
        auto bytes = [&](u32 half, u32 which) { return bytes_of_halves(words[2 * half], words[2 * half + 1], which); };
        return {{bytes(0, 0), bytes(1, 0)}, {bytes(0, 1), bytes(1, 1)}};
    }

    DEVICE void run() const {
        u32 blocks_down = (a.count + 2 * TILE - 1) / (2 * TILE);
        u32 top = (block_in_grid() % blocks_down * 2 + warp_in_block() % 2) * TILE;
        u32 left = (block_in_grid() / blocks_down * 2 + warp_in_block() / 2) * TILE;
        if (top >= a.count || left >= b.count) return;

        // By 16 rows, 8 columns, and power of 256.
        i32 sums[2][4][3][4] = {};
        for (u32 k = begin; k < end; k += 32) {
            Bytes rows[4], columns[4];
            UNROLL for (u32 i = 0; i < 4; i++) rows[i] = load(a, top + 8 * i, k), columns[i] = load(b, left + 8 * i, k);
            UNROLL for (u32 i = 0; i < 2; i++) {
                const Bytes &upper = rows[2 * i], &lower = rows[2 * i + 1];
                u32 low[4] = {upper.low[0], lower.low[0], upper.low[1], lower.low[1]};
                u32 high[4] = {upper.high[0], lower.high[0], upper.high[1], lower.high[1]};
                UNROLL for (u32 j = 0; j < 4; j++) {
                    multiply_bytes<false, false>(sums[i][j][0], low, columns[j].low);
                    multiply_bytes<false, true>(sums[i][j][1], low, columns[j].high);
                    multiply_bytes<true, true>(sums[i][j][2], high, columns[j].high);
                    multiply_bytes<true, false>(sums[i][j][1], high, columns[j].low);
                }
            }
        }
        UNROLL for (u32 n = 0; n < 32; n++) {
            u32 i = n / 16, j = n / 4 % 4, entry = n % 4;
            auto sum = [&](u32 power) { return i64(sums[i][j][power][entry]); };
            store(top + 16 * i + entry / 2 * 8 + lane() / 4, left + 8 * j + lane() % 4 * 2 + entry % 2,
                  sum(0) + 256 * sum(1) + 65536 * sum(2));
        }
    }

  private:
    DEVICE void store(u32 row, u32 column, i64 sum) const {
        if (row >= a.count || column >= b.count) return;
        i64 &target = out.at(row * row_stride + column * column_stride), start = 0;
        if (continues) start = target;
        else if (bias.low.size) start = bias.low[column] * bias.low_input + bias.high[column] * bias.high_input;
        target = start + (sum << lift);
    }
};
