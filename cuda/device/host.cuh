// The operations of `kernel.cuh` on a CPU. One core runs a whole block: its threads follow each
// other in a loop, and one that reaches a barrier pauses as a coroutine. The scheduler, and the
// twins of these structs, are in warpsum-device's `host` module.
#pragma once

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

// `flatten` inlines these, and unlike `always_inline` it reaches the lambdas inside them.
#define DEVICE inline
#define OUTLINED __attribute__((noinline))
#define SHARED static thread_local
#define UNROLL _Pragma("GCC unroll 32")
#define UNROLL_BY_4
#define NO_UNROLL _Pragma("GCC unroll 1")
#define ASSUME_GLOBAL(pointer)
#define HOST_CHECK(condition) (__builtin_expect(!(condition), 0) ? host::fault(#condition) : void())

/// A thread may do the work of this many, in loops that the compiler turns into vector instructions.
constexpr u32 SIDE_BY_SIDE = 16;

namespace host {

enum class Barrier : u32 { Warp, Block };

/// Runs the threads of one warp that have not started, from `*next` up to `end`.
struct Fiber {
    u32 block, blocks;
    u32 *next;
    u32 end;
    void (*pause)(const void *context, Barrier);
    const void *context;
};

struct Running {
    const Fiber *fiber;
    u32 block, thread;
    const char *kernel;
};
inline thread_local Running running;

struct Kernel;
/// Each library has a list of its own.
static const Kernel *last_kernel;

struct Kernel {
    const char *name;
    void (*entry)(const void *arguments, const Fiber *);
    u32 threads, argument_bytes;
    const Kernel *previous;
};

template <class K> DEVICE void run_threads(const char *name, const void *arguments, const Fiber *fiber) {
    const K &kernel = *static_cast<const K *>(arguments);
    while (*fiber->next < fiber->end) {
        running = {fiber, fiber->block, (*fiber->next)++, name};
        kernel.run();
    }
}

#ifdef __x86_64__
/// Most x86-64 processors have AVX2, which the baseline target leaves unused. Only inlined code gets it.
template <class K>
[[gnu::flatten, gnu::noinline, gnu::target("avx2")]] void run_with_avx2(const char *name, const void *arguments,
                                                                        const Fiber *fiber) {
    run_threads<K>(name, arguments, fiber);
}

/// Only a kernel that says it `IS_VECTORISED` gains enough to be compiled a third time.
template <class K>
[[gnu::flatten, gnu::noinline, gnu::target("avx512f")]] void run_with_avx512(const char *name, const void *arguments,
                                                                             const Fiber *fiber) {
    run_threads<K>(name, arguments, fiber);
}
#endif

template <class K> [[gnu::flatten]] void run_fastest(const char *name, const void *arguments, const Fiber *fiber) {
#ifdef __x86_64__
    if constexpr (requires { requires K::IS_VECTORISED; })
        if (__builtin_cpu_supports("avx512f")) return run_with_avx512<K>(name, arguments, fiber);
    if (__builtin_cpu_supports("avx2")) return run_with_avx2<K>(name, arguments, fiber);
#endif
    run_threads<K>(name, arguments, fiber);
}

inline void wait(Barrier barrier) {
    Running self = running;
    self.fiber->pause(self.fiber->context, barrier);
    running = self;
}

[[noreturn, gnu::cold]] inline void fault(const char *condition) {
    fprintf(stderr, "warpsum: kernel %s broke its bounds in block %u, thread %u: %s\n", running.kernel,
            running.block, running.thread, condition);
    abort();
}

/// Every lane's `value`. Two sets of places take turns, so that one barrier is enough.
inline const u32 *exchange(u32 value) {
    static thread_local u32 values[2][WARP], turns[WARP];
    u32 lane = running.thread % WARP, turn = turns[lane] ^= 1;
    values[turn][lane] = value;
    wait(Barrier::Warp);
    return values[turn];
}

} // namespace host

extern "C" const void *WARPSUM_LIBRARY() { return host::last_kernel; }

#define WARPSUM_KERNEL(name, ...)                                                                       \
    static void run_##name(const void *arguments, const host::Fiber *fiber) {                           \
        host::run_fastest<__VA_ARGS__>(#name, arguments, fiber);                                        \
    }                                                                                                   \
    static const host::Kernel name##_kernel = {#name, run_##name, __VA_ARGS__::THREADS,                 \
                                               sizeof(__VA_ARGS__), host::last_kernel};                 \
    [[maybe_unused]] static const host::Kernel *name##_link = host::last_kernel = &name##_kernel;

DEVICE u32 thread_in_block() { return host::running.thread; }
DEVICE u32 block_in_grid() { return host::running.block; }
DEVICE u32 blocks_in_grid() { return host::running.fiber->blocks; }

DEVICE void sync_block() { host::wait(host::Barrier::Block); }
DEVICE void sync_warp() { host::wait(host::Barrier::Warp); }
DEVICE void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

DEVICE u32 shuffle(u32 value, u32 source) { return host::exchange(value)[source % WARP]; }

inline u64 warp_sum(u32 value) {
    const u32 *values = host::exchange(value);
    u64 sum = 0;
    for (u32 i = 0; i < WARP; i++) sum += values[i];
    return sum;
}

template <class T> DEVICE T atomic_add(T &target, decltype(T()) value) {
    return __atomic_fetch_add(&target, value, __ATOMIC_RELAXED);
}
template <class T> DEVICE T atomic_exchange(T &target, decltype(T()) value) {
    return __atomic_exchange_n(&target, value, __ATOMIC_RELAXED);
}
DEVICE u32 atomic_load(const u32 &source) { return __atomic_load_n(&source, __ATOMIC_RELAXED); }
DEVICE void atomic_min(u32 &target, u32 value) {
    u32 seen = atomic_load(target);
    while (value < seen &&
           !__atomic_compare_exchange_n(&target, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

DEVICE u32 load_with_neighbours(const u32 &source) { return source; }
DEVICE void copy_four_for_later(u32 *to, const u32 *from) { __builtin_memcpy(to, from, 16); }

DEVICE u32 reverse_word(u32 x) {
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
DEVICE u32 leading_zeros(u32 x) { return x ? __builtin_clz(x) : 32; }
DEVICE u32 mul_high(u32 a, u32 b) { return u64(a) * b >> 32; }
DEVICE u32 least_with_offset(u32 x, u32 offset) { return x < x + offset ? x : x + offset; }
DEVICE u64 add_three(u64 a, u64 b, u64 c) { return a + b + c; }
DEVICE u32 mul_add_low(u32 a, u32 b, u32 sum) { return sum + a * b; }
DEVICE u64 mul_add_wide(u32 a, u32 b, u64 sum) { return sum + u64(a) * b; }
DEVICE u32 mul_add_high(u32 a, u32 b, u64 sum) { return (sum + u64(a) * b) >> 32; }
DEVICE i64 mul_wide_signed(i32 a, i32 b) { return i64(a) * b; }
DEVICE i32 mul_add_high_signed(i32 a, i32 b, i64 sum) { return u64(sum + i64(a) * b) >> 32; }

DEVICE double from_words(u32 high, u32 low) { return __builtin_bit_cast(double, u64(high) << 32 | low); }
DEVICE u32 low_word(double x) { return __builtin_bit_cast(u64, x); }
DEVICE u32 high_word(double x) { return __builtin_bit_cast(u64, x) >> 32; }
[[gnu::noinline]] inline double fused_toward_zero(double a, double b, double c) {
    // The volatile accesses hold the operation between the two changes of mode.
    volatile double operand = a;
    fesetround(FE_TOWARDZERO);
    volatile double result = __builtin_fma(operand, b, c);
    fesetround(FE_TONEAREST);
    return result;
}
DEVICE double mul_toward_zero(double a, double b) { return fused_toward_zero(a, b, -0.0); }
DEVICE double mul_nearest(double a, double b) { return a * b; }
DEVICE double add_nearest(double a, double b) { return a + b; }
