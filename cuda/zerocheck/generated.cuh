// What generated source is compiled against at run time. warpsum-rules writes a `struct Generated`;
// SWIRL_KERNELS or PADDED_KERNELS then gives twins of the interpreter's two kernels for a protocol.
#pragma once
#include "field/fields.cuh"
#include "zerocheck/multilinear.cuh"
#include "zerocheck/padded.cuh"
#include "zerocheck/univariate.cuh"

using Entries = Span<const Vector<u32, 4>>;

template <class F> DEVICE Entries entries_of(const Code<F> &code, Unit unit) {
    return Entries{reinterpret_cast<const Vector<u32, 4> *>(code.rules.data), code.rules.size}.from(unit.begin);
}

template <class F, u32 FACTOR, class T> DEVICE T scaled(T x) {
    if constexpr (FACTOR == 2) return x + x;
    else if constexpr (FACTOR == F::P - 1) return -x;
    else return x * F::constant(FACTOR);
}

/// Generated code serves whole tiles only, so that a load's offset is known at compile time.
constexpr u32 WHOLE_TILE = 4 * WARP;

template <class F> struct OneSum {
    using Sum = ExtSum<F>;
    using Total = Ext<F>;
    static DEVICE Total total(const Sum &sum, u32) { return sum.value(); }
};

template <class F> struct BaseRow : OneSum<F> {
    using Value = F;
    Span<const F> inputs, scalars;
    Span<const Ext<F>> weights;

    DEVICE F input(u32 index, u32) const { return inputs[index * WHOLE_TILE]; }
    DEVICE void weigh(ExtSum<F> &sum, u32 term, F value) const { sum.add(weights[term], value); }
    static DEVICE F of(F x) { return x; }
    static DEVICE F mul(F a, F b) { return a * b; }
    // These are too small to be worth a call.
    static DEVICE F call_mul(F a, F b) { return a * b; }
    DEVICE void call_weigh(ExtSum<F> &sum, u32 term, F value) const { weigh(sum, term, value); }
};

template <class F> struct ExtensionRow : OneExtension<F>, OneSum<F> {
    using Value = Ext<F>;
    Line<F> line;
    Span<const F> scalars;
    Span<const Ext<F>> weights;

    DEVICE Ext<F> input(u32 index, u32 degree) const { return line.input(index, degree); }
    DEVICE void weigh(ExtSum<F> &sum, u32 term, Ext<F> value) const { sum.add(value, weights[term]); }
    static OUTLINED Ext<F> call_mul(Ext<F> a, Ext<F> b) { return a * b; }
    DEVICE void call_weigh(ExtSum<F> &sum, u32 term, Ext<F> value) const { sum = added(sum, value, weights[term]); }
    static OUTLINED ExtSum<F> added(ExtSum<F> sum, Ext<F> a, Ext<F> b) { return sum.add(a, b), sum; }
};

template <class F> struct QuadRow : FourRows<F> {
    using Value = Ext<F>;
    using Sum = FourSums<F>;
    using Total = Vector<Ext<F>, 4>;
    Quad<F> quad;
    Span<const F> scalars;
    Span<const Ext<F>> weights;

    /// Generated code serves heights that four divides.
    DEVICE Value input(u32 index, u32) const { return quad.line(quad.columns[index].template load<4>(quad.row)); }
    DEVICE void weigh(Sum &sum, u32 term, Value value) const { sum.add(weights[term], value); }
    // Inlined, so that the points which a low degree does not need are never computed.
    static DEVICE Value call_mul(Value a, Value b) { return FourRows<F>::mul(a, b); }
    DEVICE void call_weigh(Sum &sum, u32 term, Value value) const { weigh(sum, term, value); }
    static DEVICE Total total(const Sum &sum, u32 degree) { return sum.values(degree); }
};

template <class F, class Generated> struct GeneratedQuad {
    static constexpr u32 BLOCKS = 4;

    static DEVICE Vector<Ext<F>, 4> sum_terms(const Machine<F> &, const QuadJob<F> &job, Unit unit, Quad<F> quad) {
        QuadRow<F> row = {{}, quad, job.code.scalars, job.weights};
        return Generated::template run<F>(row, entries_of(job.code, unit), unit.end - unit.begin);
    }
};

template <class F, class Generated> struct GeneratedRuns {
    static constexpr u32 BLOCKS = 5;

    static DEVICE Ext<F> sum_tile(const Machine<F> &, const UnivariateJob<F> &job, Unit unit, Span<const F> inputs,
                                  Span<const Ext<F>> eq) {
        ExtSum<F> total;
        NO_UNROLL for (u32 run = lane(); run < WHOLE_TILE; run += WARP) {
            BaseRow<F> row = {{}, inputs.from(run), job.code.scalars, job.weights};
            total.add(Generated::template run<F>(row, entries_of(job.code, unit), unit.end - unit.begin), eq[run]);
        }
        return total.value();
    }
};

template <class F, class Generated> struct GeneratedLine {
    static constexpr u32 BLOCKS = 4;

    static DEVICE Ext<F> sum_terms(const Machine<F> &, const MultilinearJob<F> &job, Unit unit, Line<F> line) {
        ExtensionRow<F> row = {{}, {}, line, job.code.scalars, job.weights};
        return Generated::template run<F>(row, entries_of(job.code, unit), unit.end - unit.begin);
    }
};

#define LINE_KERNEL(F) WARPSUM_KERNEL(SumMultilinear_##F, MultilinearSums<F, GeneratedLine<F, Generated>>)
#define SWIRL_KERNELS(F) WARPSUM_KERNEL(SumUnivariate_##F, UnivariateSums<F, GeneratedRuns<F, Generated>>) LINE_KERNEL(F)
#define PADDED_KERNELS(F) WARPSUM_KERNEL(SumQuads_##F, QuadSums<F, GeneratedQuad<F, Generated>>) LINE_KERNEL(F)
