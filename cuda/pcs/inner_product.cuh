// The sumcheck of Σ f(y) * w(y).
#pragma once
#include "hash/transcript.cuh"

/// Applies the last round's challenge, and sums this round's polynomial at 1 and 2. The block that
/// finishes last sends it. The variant is twice Rust's `Basis`, plus one if there is such a challenge.
///
/// In the basis of coefficients a pair (a, b) of f stands for a + bX, and a pair (c, d) of w for
/// its dual: w(1) = d and w(0) + w(1) = c.
template <class F, u32 VARIANT> struct InnerProductRound {
    static constexpr u32 THREADS = 128, PAIRS_PER_THREAD = 2;
    static constexpr bool COEFFICIENTS = VARIANT / 2, FOLD = VARIANT % 2;
    Span<const Ext<F>> f, w;
    Span<Ext<F>> folded_f, folded_w;
    Span<const Ext<F>> last_challenge;
    Span<DeviceTranscript<F>> transcript;
    /// With no `message` the launch only folds. With no `challenge`, grinding draws it afterwards.
    Span<Ext<F>> message, challenge;

    /// A pair as its value at 0 and its slope.
    struct Line {
        Ext<F> constant, slope;
    };
    static DEVICE Line line_of_f(Ext<F> a, Ext<F> b) { return {a, COEFFICIENTS ? b : b - a}; }
    static DEVICE Line line_of_w(Ext<F> c, Ext<F> d) {
        if (COEFFICIENTS) c = c - d;
        return {c, d - c};
    }

    DEVICE void run() const {
        ExtSum<F> at_one, at_two;
        u64 size = FOLD ? folded_f.size : f.size;
        NO_UNROLL for (u32 step = 0; step < PAIRS_PER_THREAD; step++) {
            u64 y = (u64(block_in_grid()) * PAIRS_PER_THREAD + step) * THREADS + thread_in_block();
            Ext<F> fs[2] = {}, ws[2] = {};
            UNROLL for (u32 i = 0; i < 2; i++) {
                u64 place = 2 * y + i;
                if (place >= size) continue;
                if constexpr (FOLD) {
                    Line a = line_of_f(f[2 * place], f[2 * place + 1]), b = line_of_w(w[2 * place], w[2 * place + 1]);
                    fs[i] = a.constant + a.slope * last_challenge[0], ws[i] = b.constant + b.slope * last_challenge[0];
                    folded_f.set(place, fs[i]), folded_w.set(place, ws[i]);
                } else {
                    fs[i] = f[place], ws[i] = w[place];
                }
            }
            Line a = line_of_f(fs[0], fs[1]), b = line_of_w(ws[0], ws[1]);
            Ext<F> f_one = a.constant + a.slope;
            at_one.add(f_one, ws[1]), at_two.add(f_one + a.slope, ws[1] + b.slope);
        }
        if (message.size) send(block_totals<THREADS>(at_one.value(), at_two.value()));
    }

  private:
    DEVICE void send(u64 total) const {
        if (warp_in_block() > 0) return;
        Meeting &meeting = transcript.at(0).meeting;
        meeting.add(total);
        if (!meeting.arrive()) return;
        WarpTranscript<F> speaker = {transcript.at(0)};
        Vector<Ext<F>, 2> values = spread_totals<F>(meeting.take());
        speaker.observe(values[0]), speaker.observe(values[1]);
        if (lane() == 0) message.store(0, values);
        if (challenge.size) {
            Ext<F> drawn = speaker.sample();
            if (lane() == 0) challenge.set(0, drawn);
        }
        speaker.save();
    }
};
