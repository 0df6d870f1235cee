// The machine that runs rules; warpsum-rules has their encoding. A value is four words: one
// extension element, or four rows of the base field, which shares the decoding among them.
#pragma once
#include "field/extension.cuh"

struct Rule {
    enum Op : u32 { COPY, NEG, SCALE, ADD, SUB, MUL };
    enum Operand : u32 { PREVIOUS, INPUT, SLOT, SCALAR };
    enum Sink : u32 { NONE, WEIGH, FRACTION };
    u32 header, a, b, target;

    DEVICE Op op() const { return Op(header & 7); }
    DEVICE Operand a_kind() const { return Operand(header >> 3 & 3); }
    DEVICE Operand b_kind() const { return Operand(header >> 5 & 3); }
    DEVICE Sink sink() const { return Sink(header >> 7 & 3); }
    DEVICE u32 keep() const { return header >> 9; }
};

/// A block of rules to run at one point, and the sum that it adds to.
struct Unit {
    u32 begin, end, point, sum;
};

template <class F> using Value = Ext<F>;

template <class F> struct OneExtension {
    static DEVICE Value<F> of(F x) { return Ext<F>::of(x); }
    static DEVICE Value<F> mul(Value<F> a, Value<F> b) { return a * b; }
};

template <class F> struct FourRows {
    static DEVICE Value<F> of(F x) { return {{x, x, x, x}}; }
    static DEVICE Value<F> of(Vector<F, 4> rows) { return {{rows[0], rows[1], rows[2], rows[3]}}; }
    static DEVICE Value<F> mul(Value<F> a, Value<F> b) {
        return {{a.c[0] * b.c[0], a.c[1] * b.c[1], a.c[2] * b.c[2], a.c[3] * b.c[3]}};
    }
};

/// One AIR's share of a launch: each of its units on each tile of its rows, a warp at a time.
template <class F> struct Code {
    /// Ends in a spare rule, which lets the machine read ahead. For generated code, its table.
    Span<const Rule> rules;
    Span<const Unit> units;
    Span<const F> scalars;
};

/// The state of a launch whose warps each take work items until none is left. Neighbouring items
/// are the same rows under other rules, so a wide trace is read through the cache.
template <class F> struct Machine {
    static constexpr u32 THREADS = 128, FAST_SLOTS = 6;
    /// Slots past the fast ones, for each thread of the grid.
    Span<Ext<F>> spilled;
    /// Counts the items taken.
    Span<u64> taken;
    u64 items;

    /// Calls `work(job, unit, tile)` on whole warps.
    template <class Job, class Work> DEVICE void for_each_item(Span<const Job> jobs, Work work) const {
        u32 job = 0;
        // The first item needs no ticket, which shortens the smallest launches.
        u64 warps = blocks_in_grid() * (THREADS / WARP);
        for (u64 item = thread_in_grid<THREADS>() / WARP; item < items;) {
            while (job + 1 < jobs.size && jobs.at(job + 1).start <= item) job++;
            const Job &current = jobs.at(job);
            u32 local = item - current.start, units = current.code.units.size;
            work(current, current.code.units[local % units], local / units);
            item = items <= warps ? items : warps + shuffle(lane() ? 0 : atomic_add(taken.at(0), 1), 0);
        }
    }

    /// `input(index)` gives an input, and `output(rule, value)` takes each result that has a sink.
    template <class Lanes, class Input, class Output>
    DEVICE void run(const Code<F> &code, Unit unit, Input input, Output output) const {
        Span<const Rule> rules = code.rules;
        Span<const F> scalars = code.scalars;
        Value<F> result = Value<F>::zero();
        auto fetch = [&](Rule::Operand kind, u32 index) {
            if (kind == Rule::INPUT) return input(index);
            if (kind == Rule::PREVIOUS) return result;
            return kind == Rule::SLOT ? slot(index)[0] : Lanes::of(scalars[index]);
        };
        Rule next = rules[unit.begin];
        NO_UNROLL for (u32 position = unit.begin; position < unit.end; position++) {
            Rule rule = next;
            next = rules[position + 1];
            Value<F> a = fetch(rule.a_kind(), rule.a), b = fetch(rule.b_kind(), rule.b);
            if (rule.op() >= Rule::ADD)
                result = rule.op() == Rule::ADD ? a + b : rule.op() == Rule::SUB ? a - b : Lanes::mul(a, b);
            else result = rule.op() == Rule::COPY ? a : rule.op() == Rule::SCALE ? a * b.c[0] : -a;
            if (rule.keep()) slot(rule.keep() - 1)[0] = result;
            if (rule.sink()) output(rule, result);
        }
    }

  private:
    using Slot = Vector<Value<F>, 1>;

    DEVICE Slot &slot(u32 index) const {
        SHARED Slot fast[FAST_SLOTS][THREADS];
        if (index < FAST_SLOTS) return fast[index][thread_in_block()];
        return reinterpret_cast<Slot &>(
            spilled.at(u64(index - FAST_SLOTS) * blocks_in_grid() * THREADS + thread_in_grid<THREADS>()));
    }
};
