// The operations of `kernel.cuh` on NVIDIA GPUs, from sm_80 on.
#pragma once

#define DEVICE __device__ __forceinline__
#define OUTLINED __device__ __noinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_4 _Pragma("unroll 4")
#define NO_UNROLL _Pragma("unroll 1")
#define HOST_CHECK(condition)
// Pointers that were read from memory would otherwise take the slower generic loads.
#define ASSUME_GLOBAL(pointer) __builtin_assume(__isGlobal(pointer))

/// A kernel may state `BLOCKS`, how many must fit a multiprocessor, to cap its registers.
template <class Kernel> constexpr u32 resident_blocks() {
    if constexpr (requires { Kernel::BLOCKS; }) return Kernel::BLOCKS;
    else return 0;
}

#define WARPSUM_KERNEL(name, ...)                                                                      \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__::THREADS, resident_blocks<__VA_ARGS__>()) \
        name(const __grid_constant__ __VA_ARGS__ kernel) {                                             \
        kernel.run();                                                                                  \
    }

constexpr u32 SIDE_BY_SIDE = 1;

DEVICE u32 thread_in_block() { return threadIdx.x; }
DEVICE u32 block_in_grid() { return blockIdx.x; }
DEVICE u32 blocks_in_grid() { return gridDim.x; }

DEVICE void sync_block() { __syncthreads(); }
DEVICE void sync_warp() { __syncwarp(); }
DEVICE void fence() { __threadfence(); }

/// The `value` of lane `source`. The whole warp must call.
DEVICE u32 shuffle(u32 value, u32 source) { return __shfl_sync(~0u, value, source); }

/// The sum of `value` over the warp, to every lane. The whole warp must call.
DEVICE u64 warp_sum(u32 value) {
    return (u64(__reduce_add_sync(~0u, value >> 16)) << 16) + __reduce_add_sync(~0u, value & 0xffff);
}

// For u32 and u64. Both return what was there before.
template <class T> DEVICE T atomic_add(T &target, decltype(T()) value) { return atomicAdd(&target, value); }
template <class T> DEVICE T atomic_exchange(T &target, decltype(T()) value) { return atomicExch(&target, value); }
DEVICE void atomic_min(u32 &target, u32 value) { atomicMin(&target, value); }
DEVICE u32 atomic_load(const u32 &source) { return *static_cast<const volatile u32 *>(&source); }

/// A word of global memory, whose 128 bytes then come to the cache together for other blocks to read.
DEVICE u32 load_with_neighbours(const u32 &source) {
    u32 word;
    asm volatile("ld.global.L2::128B.u32 %0, [%1];" : "=r"(word) : "l"(&source));
    return word;
}

/// Copies four aligned words to global memory, where they are the first to leave the cache.
DEVICE void copy_four_for_later(u32 *to, const u32 *from) {
    __stcs(reinterpret_cast<uint4 *>(to), *reinterpret_cast<const uint4 *>(from));
}

DEVICE u32 reverse_word(u32 x) { return __brev(x); }
DEVICE u32 leading_zeros(u32 x) { return __clz(x); }
DEVICE u32 mul_high(u32 a, u32 b) { return __umulhi(a, b); }

/// The lesser of x and x + offset, in one instruction. Hidden from the optimiser, whose time grows
/// steeply with a chain of minima.
DEVICE u32 least_with_offset(u32 x, u32 offset) {
    asm("{ .reg .u32 moved; add.u32 moved, %0, %1; min.u32 %0, %0, moved; }" : "+r"(x) : "r"(offset));
    return x;
}

/// Two instructions. Hidden from the optimiser, which would share sums of two terms between calls.
DEVICE u64 add_three(u64 a, u64 b, u64 c) {
    asm("{ .reg .u64 pair; add.u64 pair, %0, %1; add.u64 %0, pair, %2; }" : "+l"(a) : "l"(b), "l"(c));
    return a;
}

/// The low word of sum + a * b. Hidden from the optimiser, which would regroup chains of them.
DEVICE u32 mul_add_low(u32 a, u32 b, u32 sum) {
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
}

/// sum + a * b. Written this way it stays one instruction; ptxas splits chains of `mad.wide`.
DEVICE u64 mul_add_wide(u32 a, u32 b, u64 sum) {
    asm("{ .reg .u32 low, high; mov.b64 {low, high}, %0;"
        "mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high; mov.b64 %0, {low, high}; }"
        : "+l"(sum) : "r"(a), "r"(b));
    return sum;
}

/// The high word of sum + a * b, in one instruction.
DEVICE u32 mul_add_high(u32 a, u32 b, u64 sum) {
    u32 high;
    asm("{ .reg .u32 low; mad.lo.cc.u32 low, %1, %2, %3; madc.hi.u32 %0, %1, %2, %4; }"
        : "=r"(high) : "r"(a), "r"(b), "r"(u32(sum)), "r"(u32(sum >> 32)));
    return high;
}

DEVICE i64 mul_wide_signed(i32 a, i32 b) {
    i64 product;
    asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
}

DEVICE i32 mul_add_high_signed(i32 a, i32 b, i64 sum) {
    i32 high;
    asm("{ .reg .s32 low; mad.lo.cc.s32 low, %1, %2, %3; madc.hi.s32 %0, %1, %2, %4; }"
        : "=r"(high) : "r"(a), "r"(b), "r"(i32(sum)), "r"(i32(sum >> 32)));
    return high;
}

DEVICE double from_words(u32 high, u32 low) { return __hiloint2double(high, low); }
DEVICE u32 low_word(double x) { return __double2loint(x); }
DEVICE u32 high_word(double x) { return __double2hiint(x); }
DEVICE double fused_toward_zero(double a, double b, double c) { return __fma_rz(a, b, c); }
DEVICE double mul_toward_zero(double a, double b) { return __dmul_rz(a, b); }
// These two are never contracted into a fused multiply-add.
DEVICE double mul_nearest(double a, double b) { return __dmul_rn(a, b); }
DEVICE double add_nearest(double a, double b) { return __dadd_rn(a, b); }
