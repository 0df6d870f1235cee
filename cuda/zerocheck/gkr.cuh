// One layer of LogUp-GKR: the sumcheck of eq(point, y) * (p0 q1 + p1 q0 + lambda q0 q1), where 0
// and 1 are the children of node y. The transcript stays on the device, so the host queues every
// round without waiting. See docs/gkr.md.
#pragma once
#include "field/multilinear.cuh"
#include "field/sums.cuh"
#include "hash/transcript.cuh"
#include "zerocheck/layer.cuh"

/// One block finishes a layer once its last TAIL_VARIABLES are left.
constexpr u32 TAIL_VARIABLES = 9, TAIL_POINTS = 1 << TAIL_VARIABLES, MAX_LAYERS = 32;

/// What one kernel leaves for the next.
template <class F> struct Progress {
    DeviceTranscript<F> transcript;
    /// The claims about the layer above.
    Fraction<F> parent;
    Ext<F> lambda;
    /// lambda * padding, and the summand on padding: lambda * padding^2.
    Ext<F> batched_padding, padding_term;
    /// The sum that is left, without the factor `bound` = eq(point, challenges so far).
    Ext<F> claim, bound;
    Ext<F> challenge;
    /// The inverses of the point's coordinates.
    Ext<F> inverses[MAX_LAYERS];
};

/// Where a layer's sumcheck reads and writes.
template <class F> struct Sumcheck {
    Span<Progress<F>> progress;
    Span<const Ext<F>> point;
    Span<Ext<F>> next_point;
    /// Three values for each round, then p0, q0, p1 and q1.
    Span<Ext<F>> messages;
    /// Suffix tables of the point: its last TAIL_VARIABLES, and the rest but for the first.
    Span<Ext<F>> eq_high, eq_low;
};

/// The two children of a node. With p1 + lambda q1 in place of p1, the summand is two products.
template <class F> struct Children {
    Ext<F> p0, q0, batched, q1;

    DEVICE Ext<F> summand() const { return sum_of_products(p0, q1, batched, q0); }
    friend DEVICE Children operator-(Children a, Children b) {
        return {a.p0 - b.p0, a.q0 - b.q0, a.batched - b.batched, a.q1 - b.q1};
    }

    /// Those of node y, after binding the layer's lowest variable to the last challenge if FOLD.
    template <Source SOURCE, bool FOLD>
    static DEVICE Children load(const Layer<F> &layer, const Progress<F> &progress, u32 y) {
        Children c = read<SOURCE>(layer, progress, FOLD ? 2 * y : y);
        if constexpr (FOLD) {
            Children high = read<SOURCE>(layer, progress, 2 * y + 1);
            Ext<F> r = progress.challenge;
            c = {bind<SOURCE>(c.p0, high.p0, r), fold(c.q0, high.q0, r), bind<SOURCE>(c.batched, high.batched, r),
                 fold(c.q1, high.q1, r)};
        }
        if constexpr (SOURCE != FOLDED) c.batched = c.batched + c.q1 * progress.lambda;
        return c;
    }

  private:
    template <Source SOURCE> static DEVICE Children read(const Layer<F> &layer, const Progress<F> &progress, u32 y) {
        Fraction<F> left = layer.template node<SOURCE>(2 * y), right = layer.template node<SOURCE>(2 * y + 1);
        if (SOURCE == FOLDED && 2 * y >= layer.stored) right.p = progress.batched_padding;
        return {left.p, left.q, right.p, right.q};
    }

    /// Folds numerators, which at the leaves lie in the base field.
    template <Source SOURCE> static DEVICE Ext<F> bind(Ext<F> low, Ext<F> high, Ext<F> r) {
        if constexpr (SOURCE == LEAVES) return low + r * (high.c[0] - low.c[0]);
        else return fold(low, high, r);
    }
};

/// The warp that turns a round's sums into its message and draws the challenge.
template <class F> struct Speaker {
    const Sumcheck<F> &sumcheck;
    Progress<F> &progress = sumcheck.progress.at(0);
    WarpTranscript<F> transcript = {progress.transcript};
    Ext<F> claim = progress.claim, bound = progress.bound;

    /// The round's polynomial is bound * eq(x, X) * t(X) for a quadratic t. Lane k < 8 brings word k
    /// of t(0) - `offset` and of t's leading coefficient; the claim gives the rest.
    DEVICE Ext<F> round(u32 index, u64 total, Ext<F> offset) {
        Vector<Ext<F>, 2> sums = spread_totals<F>(total);
        Ext<F> constant = sums[0] + offset, leading = sums[1], x = sumcheck.point[index];
        Ext<F> linear = (claim - constant) * progress.inverses[index] - leading;
        Ext<F> eq_constant = Ext<F>::one() - x, eq_slope = x - eq_constant;

        // Lanes 0, 1 and 2 evaluate at 1, 2 and 3.
        F at = lane() == 0 ? F::one() : lane() == 1 ? F::of(2) : F::of(3);
        Ext<F> value = ((leading * at + linear) * at + constant) * ((eq_slope * at + eq_constant) * bound);
        if (lane() < 3) sumcheck.messages.set(3 * index + lane(), value);
        NO_UNROLL for (u32 source = 0; source < 3; source++) transcript.observe(from_lane(value, source));

        Ext<F> r = transcript.sample();
        if (lane() == 0) sumcheck.next_point.set(1 + index, r);
        // Lane 0 evaluates t at r, while lane 1 takes the same steps to extend `bound`.
        bool first = lane() == 0;
        Ext<F> step = (first ? leading : eq_slope) * r + (first ? linear : eq_constant);
        step = step * (first ? r : bound);
        claim = from_lane(step, 0) + constant, bound = from_lane(step, 1);
        return r;
    }

    /// Sends the children at the sumcheck's point, and picks the claim about their layer.
    DEVICE void finish(Children<F> c) {
        Fraction<F> left = {c.p0, c.q0}, right = {c.batched - c.q1 * progress.lambda, c.q1};
        Ext<F> values[4] = {left.p, left.q, right.p, right.q};
        if (sumcheck.point.size == 0) transcript.observe(left.q * right.q);
        UNROLL for (u32 i = 0; i < 4; i++) {
            transcript.observe(values[i]);
            if (lane() == 0) sumcheck.messages.set(3 * sumcheck.point.size + i, values[i]);
        }
        Ext<F> mu = transcript.sample();
        if (lane() == 0)
            sumcheck.next_point.set(0, mu), progress.parent = {fold(left.p, right.p, mu), fold(left.q, right.q, mu)};
    }

    DEVICE void save() const {
        transcript.save();
        if (lane() == 0) progress.claim = claim, progress.bound = bound;
    }
};

/// Draws lambda, inverts the point and fills its eq tables, side by side.
template <class F> struct BeginLayer {
    static constexpr u32 THREADS = 128;
    Sumcheck<F> sumcheck;
    /// The denominator of this layer's padding.
    Ext<F> padding;

    DEVICE void run() const {
        Progress<F> &progress = sumcheck.progress.at(0);
        Span<const Ext<F>> point = sumcheck.point;
        if (block_in_grid() > 0) {
            u32 entry = thread_in_grid<THREADS>() - THREADS, low_entry = entry - sumcheck.eq_high.size;
            if (entry < sumcheck.eq_high.size) {
                if (entry) sumcheck.eq_high.set(entry, eq_suffix_entry(point, entry));
            } else if (low_entry && low_entry < sumcheck.eq_low.size) {
                point.size -= TAIL_VARIABLES;
                sumcheck.eq_low.set(low_entry, eq_suffix_entry(point, low_entry));
            }
        } else if (warp_in_block() == 0) {
            Speaker<F> speaker = {sumcheck};
            Ext<F> lambda = speaker.transcript.sample(), batched = padding * lambda;
            speaker.claim = progress.parent.p + progress.parent.q * lambda, speaker.bound = Ext<F>::one();
            speaker.save();
            if (lane() == 0)
                progress.lambda = lambda, progress.batched_padding = batched, progress.padding_term = batched * padding;
        } else if (warp_in_block() == 1 && lane() < point.size) {
            progress.inverses[lane()] = point[lane()].inverse();
        }
    }
};

/// A round over many blocks, which also applies the last round's challenge. The block that finishes
/// last speaks. The variant is twice the layer's source, plus one in every round but the first.
template <class F, u32 VARIANT> struct LayerRound {
    static constexpr u32 THREADS = 128, BLOCKS = 4;
    static constexpr Source SOURCE = Source(VARIANT / 2);
    static constexpr bool FOLD = VARIANT % 2;
    /// Folded leaves take the place of their denominators, which `folded` then holds at first. A
    /// block writes just what it has read, and THREADS divides `pairs`.
    static constexpr bool IN_PLACE = FOLD && SOURCE == LEAVES;
    Sumcheck<F> sumcheck;
    Layer<F> layer;
    Span<Ext<F>> folded;
    /// Each thread's pairs share one entry of `eq_high`.
    u32 index, pairs, pairs_per_thread;

    DEVICE void run() const {
        Progress<F> &progress = sumcheck.progress.at(0);
        u32 low_variables = sumcheck.point.size - TAIL_VARIABLES - 1 - index, low_size = 1 << low_variables;
        u32 first = block_in_grid() * pairs_per_thread * THREADS + thread_in_block();
        u32 end = least(pairs, first + pairs_per_thread * THREADS);
        Layer<F> source = layer;
        if constexpr (IN_PLACE) source.values = {folded.data, folded.size};
        ExtSum<F> constant, leading;
        NO_UNROLL for (u32 y = first; y < end; y += THREADS) {
            Children<F> even = Children<F>::template load<SOURCE, FOLD>(source, progress, 2 * y);
            Children<F> odd = Children<F>::template load<SOURCE, FOLD>(source, progress, 2 * y + 1);
            Ext<F> eq = sumcheck.eq_low[low_size + (y & (low_size - 1))];
            if constexpr (IN_PLACE) sync_block();
            if constexpr (FOLD) {
                store_node(folded, 4 * y, {even.p0, even.q0}), store_node(folded, 4 * y + 1, {even.batched, even.q1});
                store_node(folded, 4 * y + 2, {odd.p0, odd.q0}), store_node(folded, 4 * y + 3, {odd.batched, odd.q1});
            }
            // eq sums to one, so taking the padding's summand from every pair leaves padding out.
            constant.add(even.summand() - progress.padding_term, eq);
            leading.add((odd - even).summand(), eq);
        }
        Ext<F> eq = first < end ? sumcheck.eq_high[TAIL_POINTS + (first >> low_variables)] : Ext<F>::zero();
        u64 total = block_totals<THREADS>(constant.value() * eq, leading.value() * eq);
        if (warp_in_block() > 0) return;

        Meeting &meeting = progress.transcript.meeting;
        meeting.add(total);
        if (!meeting.arrive()) return;
        Speaker<F> speaker = {sumcheck};
        Ext<F> r = speaker.round(index, meeting.take(), progress.padding_term);
        speaker.save();
        if (lane() == 0) progress.challenge = r;
    }
};

/// The last rounds of a layer, or all of a small one, in shared memory.
template <class F> struct FinishLayer {
    static constexpr u32 THREADS = 256;
    Sumcheck<F> sumcheck;
    Layer<F> layer;

    DEVICE void run() const {
        SHARED Vector<Ext<F>, TAIL_POINTS> table[4];
        SHARED Ext<F> challenge;
        u32 thread = thread_in_block(), variables = sumcheck.point.size, left = least(variables, TAIL_VARIABLES);
        NO_UNROLL for (u32 y = thread; y < 1u << left; y += THREADS) {
            Children<F> c = left < variables ? load<true>(y) : load<false>(y);
            table[0][y] = c.p0, table[1][y] = c.q0, table[2][y] = c.batched, table[3][y] = c.q1;
        }
        auto children = [&](u32 y) { return Children<F>{table[0][y], table[1][y], table[2][y], table[3][y]}; };
        Speaker<F> speaker = {sumcheck};
        sync_block();

        NO_UNROLL for (; left > 0; left--) {
            // Even threads sum t(0), odd ones the leading coefficient.
            u32 pairs = 1 << (left - 1);
            Ext<F> sum = Ext<F>::zero(), zero = sum;
            NO_UNROLL for (u32 y = thread; y < 2 * pairs; y += THREADS) {
                Children<F> c = children(y);
                if (y % 2) c = c - children(y - 1);
                sum = sum + c.summand() * sumcheck.eq_high[pairs + y / 2];
            }
            u64 total = block_totals<THREADS>(thread % 2 ? zero : sum, thread % 2 ? sum : zero);
            if (warp_in_block() == 0) {
                Ext<F> r = speaker.round(variables - left, total, zero);
                if (lane() == 0) challenge = r;
            }
            sync_block();

            // A pass overwrites only entries that it or an earlier pass has read.
            NO_UNROLL for (u32 start = 0; start < pairs; start += THREADS / 4) {
                u32 y = start + thread / 4;
                Vector<Ext<F>, TAIL_POINTS> &column = table[thread % 4];
                if (y < pairs) sum = fold(column[2 * y], column[2 * y + 1], challenge);
                sync_block();
                if (y < pairs) column[y] = sum;
            }
            sync_block();
        }
        if (warp_in_block() == 0) speaker.finish(children(0)), speaker.save();
    }

  private:
    template <bool FOLD> DEVICE Children<F> load(u32 y) const {
        const Progress<F> &progress = sumcheck.progress.at(0);
        if (layer.source == FOLDED) return Children<F>::template load<FOLDED, true>(layer, progress, y);
        if (layer.source == NODES) return Children<F>::template load<NODES, FOLD>(layer, progress, y);
        if (layer.source == LEAVES) return Children<F>::template load<LEAVES, FOLD>(layer, progress, y);
        return Children<F>::template load<SUMS_OF_LEAVES, FOLD>(layer, progress, y);
    }
};
