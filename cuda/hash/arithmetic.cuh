// Bit 0 of a hashing kernel's variant is Rust's `Arithmetic`, and bit 1 chooses SP1's internal layer.
#pragma once
#include "hash/double.cuh"
#include "hash/integer.cuh"

template <class F, bool DOUBLE, bool SP1> struct Choose { using Type = IntegerArithmetic<F, SP1>; };
template <class F, bool SP1> struct Choose<F, true, SP1> { using Type = DoubleArithmetic<F, SP1>; };
template <class F, u32 VARIANT> using Arithmetic = typename Choose<F, VARIANT % 2, VARIANT / 2>::Type;

#define HASH_KERNEL(Kernel)                                         \
    FIELD_KERNEL_VARIANT(Kernel, 0) FIELD_KERNEL_VARIANT(Kernel, 1) \
    WARPSUM_KERNEL(Kernel##_KoalaBear_2, Kernel<KoalaBear, 2>) WARPSUM_KERNEL(Kernel##_KoalaBear_3, Kernel<KoalaBear, 3>)
