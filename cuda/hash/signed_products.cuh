// Signed Montgomery products of words side by side. Compilers vectorise the loop poorly, so on x86-64
// it has twins that multiply the even words and the odd ones in turn.
#pragma once
#include "device/kernel.cuh"

#if defined(__x86_64__) && !defined(__CUDACC__)
#define HAS_X86_VECTORS
// GCC 12 warns about its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop

/// Copies each odd word over the even one below it.
constexpr auto ODD_WORDS = _MM_PERM_DDBB;

template <class F> [[gnu::target("avx2")]] inline void eight_products(i32 *out, const i32 *a, const i32 *b) {
    __m256i x = _mm256_loadu_si256((const __m256i *)a), y = _mm256_loadu_si256((const __m256i *)b);
    __m256i halves[] = {_mm256_mul_epi32(x, y),
                        _mm256_mul_epi32(_mm256_shuffle_epi32(x, ODD_WORDS), _mm256_shuffle_epi32(y, ODD_WORDS))};
    UNROLL for (__m256i &half : halves)
        half -= _mm256_mul_epi32(_mm256_mul_epi32(half, _mm256_set1_epi32(F::P_INV)), _mm256_set1_epi32(F::P));
    _mm256_storeu_si256((__m256i *)out, _mm256_blend_epi32(_mm256_shuffle_epi32(halves[0], ODD_WORDS), halves[1], 0xaa));
}

template <class F> [[gnu::target("avx512f")]] inline void sixteen_products(i32 *out, const i32 *a, const i32 *b) {
    __m512i x = _mm512_loadu_si512(a), y = _mm512_loadu_si512(b);
    __m512i halves[] = {_mm512_mul_epi32(x, y),
                        _mm512_mul_epi32(_mm512_shuffle_epi32(x, ODD_WORDS), _mm512_shuffle_epi32(y, ODD_WORDS))};
    UNROLL for (__m512i &half : halves)
        half -= _mm512_mul_epi32(_mm512_mul_epi32(half, _mm512_set1_epi32(F::P_INV)), _mm512_set1_epi32(F::P));
    _mm512_storeu_si512(out, _mm512_mask_shuffle_epi32(halves[1], 0x5555, halves[0], ODD_WORDS));
}
#endif

/// a * b / 2^32 in (-p, p) for a, b in [-p, p): on a GPU three instructions, and no correction.
template <class F, u32 N> DEVICE void signed_products(i32 (&out)[N], const i32 (&a)[N], const i32 (&b)[N]) {
#ifdef HAS_X86_VECTORS
    if constexpr (N == 16) {
        if (__builtin_cpu_supports("avx512f")) return sixteen_products<F>(out, a, b);
        if (__builtin_cpu_supports("avx2")) return eight_products<F>(out, a, b), eight_products<F>(out + 8, a + 8, b + 8);
    }
#endif
    for (u32 k = 0; k < N; k++) {
        i64 product = mul_wide_signed(a[k], b[k]);
        out[k] = mul_add_high_signed(u32(product) * F::P_INV, -i32(F::P), product);
    }
}
