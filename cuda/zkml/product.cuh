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

    /// 32 values of 32 rows. The tensor cores take them in another order, but both sides' alike.
    struct Bytes {
        ByteLines low, high;
    };

    static DEVICE Bytes load(const Rows &rows, u32 first, u32 k) {
        Span<const u32> pairs = {reinterpret_cast<const u32 *>(rows.values.data), rows.values.size / 2};
        Bytes bytes;
        UNROLL for (u32 i = 0; i < 4; i++) {
            // A row past the end gives sums that are not stored.
            u64 place = u64(least(first + 8 * i + lane() / 4, rows.count - 1)) * rows.stride + k + lane() % 4 * 8;
            Vector<u32, 4> words = pairs.load<4>(place / 2);
            UNROLL for (u32 half = 0; half < 2; half++) {
                bytes.low[i][half] = bytes_of_halves(words[2 * half], words[2 * half + 1], 0);
                bytes.high[i][half] = bytes_of_halves(words[2 * half], words[2 * half + 1], 1);
            }
        }
        return bytes;
    }

    DEVICE void run() const {
        u32 blocks_down = (a.count + 2 * TILE - 1) / (2 * TILE);
        u32 top = (block_in_grid() % blocks_down * 2 + warp_in_block() % 2) * TILE;
        u32 left = (block_in_grid() / blocks_down * 2 + warp_in_block() / 2) * TILE;
        if (top >= a.count || left >= b.count) return;

        // For each power of 256.
        i32 sums[3][4][4][2] = {};
        for (u32 k = begin; k < end; k += 32) {
            Bytes rows = load(a, top, k), columns = load(b, left, k);
            multiply_bytes<false, true>(sums[1], rows.low, columns.high);
            multiply_bytes<false, false>(sums[0], rows.low, columns.low);
            multiply_bytes<true, true>(sums[2], rows.high, columns.high);
            multiply_bytes<true, false>(sums[1], rows.high, columns.low);
        }
        UNROLL for (u32 n = 0; n < 32; n++) {
            u32 i = n / 8, j = n / 2 % 4;
            auto sum = [&](u32 power) { return i64(sums[power][i][j][n % 2]); };
            store(top + 8 * i + lane() / 4, left + 8 * j + lane() % 4 * 2 + n % 2, sum(0) + 256 * sum(1) + 65536 * sum(2));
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
