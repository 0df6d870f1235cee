// The variant of a hashing kernel is Rust's `Arithmetic`.
#pragma once
#include "hash/double.cuh"
#include "hash/integer.cuh"

template <class F, u32 VARIANT> struct Choose { using Type = IntegerArithmetic<F>; };
template <class F> struct Choose<F, 1> { using Type = DoubleArithmetic<F>; };
template <class F, u32 VARIANT> using Arithmetic = typename Choose<F, VARIANT>::Type;

#define HASH_KERNEL(Kernel) FIELD_KERNEL_VARIANT(Kernel, 0) FIELD_KERNEL_VARIANT(Kernel, 1)
