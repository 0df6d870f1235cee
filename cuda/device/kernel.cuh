// What every kernel is written against. `gpu.cuh` and `host.cuh` give the same few operations.
//
// A kernel is a struct of its arguments with `THREADS` and `void run() const`; WARPSUM_KERNEL
// gives it a name that Rust can launch.
#pragma once

using u8 = unsigned char;
using i16 = short;
using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;

constexpr u32 WARP = 32;

#ifdef __CUDACC__
#include "device/gpu.cuh"
#else
#include "device/host.cuh"
#endif

DEVICE u32 lane() { return thread_in_block() % WARP; }
DEVICE u32 warp_in_block() { return thread_in_block() / WARP; }
template <u32 THREADS> DEVICE u64 thread_in_grid() { return u64(block_in_grid()) * THREADS + thread_in_block(); }

template <class T> DEVICE constexpr T least(T a, T b) { return a < b ? a : b; }

/// The lowest `bits` bits of `x` in reverse order, for x < 2^bits and bits <= 32.
DEVICE u32 reverse_bits(u32 x, u32 bits) { return u32(u64(reverse_word(x)) << bits >> 32); }

/// `N` values that move to and from memory in 16-byte accesses.
template <class T, u32 N> struct alignas(16) Vector {
    T items[N];
    DEVICE T &operator[](u32 i) { return items[i]; }
    DEVICE const T &operator[](u32 i) const { return items[i]; }
};

template <class T> struct Unqualified { using Type = T; };
template <class T> struct Unqualified<const T> { using Type = T; };

/// A view of device memory. The host device checks the bounds and alignment of every access.
template <class T> struct Span {
    using Value = typename Unqualified<T>::Type;
    T *data;
    u64 size;

    DEVICE T &at(u64 i) const {
        HOST_CHECK(i < size);
        ASSUME_GLOBAL(data);
        return data[i];
    }
    /// Values of 16 bytes, such as extension elements, move in one access.
    DEVICE Value operator[](u64 i) const {
        if constexpr (sizeof(T) == 16) return load<1>(i)[0];
        else return at(i);
    }
    DEVICE void set(u64 i, const Value &value) const {
        if constexpr (sizeof(T) == 16) store(i, Vector<Value, 1>{{value}});
        else at(i) = value;
    }
    /// Items i to i + N, which must start on a 16-byte boundary.
    template <u32 N> DEVICE Vector<Value, N> load(u64 i) const {
        HOST_CHECK(i + N <= size && u64(data + i) % 16 == 0);
        ASSUME_GLOBAL(data);
        return *reinterpret_cast<const Vector<Value, N> *>(data + i);
    }
    template <u32 N> DEVICE void store(u64 i, const Vector<Value, N> &values) const {
        HOST_CHECK(i + N <= size && u64(data + i) % 16 == 0);
        ASSUME_GLOBAL(data);
        *reinterpret_cast<Vector<Value, N> *>(data + i) = values;
    }
    DEVICE Span from(u64 start) const {
        HOST_CHECK(start <= size);
        return {data + start, size - start};
    }
};

/// The last of `jobs` whose `start` is at most `index`. Jobs are sorted by it, from 0.
template <class Job> DEVICE const Job &job_at(Span<const Job> jobs, u64 index) {
    u32 low = 0, high = jobs.size;
    while (high - low > 1) {
        u32 middle = (low + high) / 2;
        (jobs.at(middle).start <= index ? low : high) = middle;
    }
    return jobs.at(low);
}
