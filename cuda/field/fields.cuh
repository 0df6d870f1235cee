// The fields that kernels are compiled for.
#pragma once
#include "field/extension.cuh"

struct BabyBearTraits {
    static constexpr u32 P = 0x78000001, TWO_ADICITY = 27, ROOT = 0x1a427a41, W = 11;
};
using BabyBear = Monty<BabyBearTraits>;

struct KoalaBearTraits {
    static constexpr u32 P = 0x7f000001, TWO_ADICITY = 24, ROOT = 0x6ac49f88, W = 3;
};
using KoalaBear = Monty<KoalaBearTraits>;

/// Exports `Kernel<F>` for each field, as `Kernel_F`.
#define FIELD_KERNEL(Kernel) \
    WARPSUM_KERNEL(Kernel##_BabyBear, Kernel<BabyBear>) WARPSUM_KERNEL(Kernel##_KoalaBear, Kernel<KoalaBear>)

/// Exports `Kernel<F, variant>` for each field, as `Kernel_F_variant`.
#define FIELD_KERNEL_VARIANT(Kernel, variant)                              \
    WARPSUM_KERNEL(Kernel##_BabyBear_##variant, Kernel<BabyBear, variant>) \
    WARPSUM_KERNEL(Kernel##_KoalaBear_##variant, Kernel<KoalaBear, variant>)

/// One variant for each size of the skip domain, up to 2^6 (Rust's `MAX_LOG_SKIP`).
#define SKIP_KERNEL(Kernel)                                                                         \
    FIELD_KERNEL_VARIANT(Kernel, 0) FIELD_KERNEL_VARIANT(Kernel, 1) FIELD_KERNEL_VARIANT(Kernel, 2) \
    FIELD_KERNEL_VARIANT(Kernel, 3) FIELD_KERNEL_VARIANT(Kernel, 4) FIELD_KERNEL_VARIANT(Kernel, 5) \
    FIELD_KERNEL_VARIANT(Kernel, 6)
