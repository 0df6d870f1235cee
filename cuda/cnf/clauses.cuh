// Writes each live node's clauses, a piece to a thread.
#pragma once
#include "cnf/numbering.cuh"

constexpr u32 WRITERS = 256;

/// A thread's writes are scattered, but together a block's fill a range. With STAGED that range is
/// gathered in shared memory, as far as it fits, and then written in whole lines.
template <u32 CAPACITY, bool STAGED> struct Stage {
    /// No value is zero.
    Span<u32> target;
    u32 first;

    static DEVICE u32 *held() {
        SHARED u32 values[CAPACITY];
        return values;
    }

    DEVICE void clear() const {
        for (u32 i = thread_in_block(); i < CAPACITY; i += WRITERS) held()[i] = 0;
    }

    DEVICE void set(u32 place, u32 value) const {
        if (STAGED && place - first < CAPACITY) held()[place - first] = value;
        else target.set(place, value);
    }

    DEVICE void flush() const {
        for (u32 i = thread_in_block(); i < CAPACITY; i += WRITERS)
            if (held()[i]) target.set(first + i, held()[i]);
    }
};

template <bool STAGED> struct WriteClauses {
    static constexpr u32 THREADS = WRITERS;
    Pir pir;
    Span<const u32> marks;
    Variables variables;
    Span<const Start> starts;
    Span<u32> all_literals;
    /// Entry j + 1 is where clause j ends.
    Span<u32> all_offsets;

    struct Output {
        Stage<12 * THREADS, STAGED> literals;
        Stage<5 * THREADS, STAGED> offsets;
    };

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        if (thread == 0) all_offsets.set(0, 0);
        Start first = starts[least<u64>(thread - thread_in_block(), pir.nodes() - 1)];
        Output out = {{all_literals, first.literal}, {all_offsets, first.clause}};
        if (STAGED) out.literals.clear(), out.offsets.clear(), sync_block();
        write(pir.piece(thread), out);
        if (STAGED) sync_block(), out.literals.flush(), out.offsets.flush();
    }

  private:
    DEVICE void write(Piece piece, Output out) const {
        u32 node = piece.node;
        if (node == pir.nodes() || marks[node] == DEAD) return;
        if (pir.is_gate(node)) return write_gate(piece, out);
        if (piece.step > 1) return;

        Start next = starts[node];
        auto clause = [&](auto... terms) {
            (out.literals.set(next.literal++, terms), ...);
            out.offsets.set(++next.clause, next.literal);
        };
        i32 v = variables.nodes[node];
        if (pir.kinds[node] == CONST) {
            clause(pir.leaves[node] ? v : -v);
        } else if (pir.kinds[node] == LIT) {
            variables.nodes.set(node, leaf_of(node));
        } else if (pir.kinds[node] == NEG_LIT) {
            i32 l = leaf_of(node);
            clause(v, l), clause(-v, -l);
        } else {
            i32 x = variables.choices[pir.choices[node]];
            i32 f = literal_of(pir.if_false[node]), t = literal_of(pir.if_true[node]);
            clause(-x, -t, v), clause(x, -f, v), clause(-x, t, -v), clause(x, f, -v);
        }
    }

    DEVICE i32 leaf_of(u32 node) const { return variables.leaves[pir.leaves[node]]; }

    /// A `LIT` node's own thread may or may not have filled its variable in.
    DEVICE i32 literal_of(u32 edge) const {
        u32 node = edge & ~NEGATED;
        i32 variable = variables.nodes[node];
        if (variable == 0) variable = leaf_of(node);
        return edge & NEGATED ? -variable : variable;
    }

    /// And: [-v c] for each child, then [-c … v]. Or: [-c v] for each, then [-v c …].
    DEVICE void write_gate(Piece piece, Output out) const {
        auto [literals, offsets] = out;
        u32 node = piece.node, first = pir.offsets[node], count = pir.offsets[node + 1] - first;
        bool is_and = pir.kinds[node] == AND;
        i32 v = variables.nodes[node];
        Start start = starts[node];
        u32 long_clause = start.literal + 2 * count;
        if (piece.step == 1) {
            literals.set(long_clause + (is_and ? count : 0), is_and ? v : -v);
            offsets.set(start.clause + count + 1, long_clause + count + 1);
        }
        for (u32 done = piece.begin - first, end = piece.end - first; done < end; done += 4 * piece.step) {
            // The loads come first, so that their waits overlap.
            i32 children[4];
            UNROLL for (u32 i = 0, k = done; i < 4; i++, k += piece.step)
                children[i] = k < end ? literal_of(pir.children[first + k]) : 0;
            UNROLL for (u32 i = 0, k = done; i < 4 && k < end; i++, k += piece.step) {
                i32 c = children[i];
                u32 pair = start.literal + 2 * k;
                literals.set(pair, is_and ? -v : -c), literals.set(pair + 1, is_and ? c : v);
                literals.set(long_clause + k + !is_and, is_and ? -c : c);
                offsets.set(start.clause + k + 1, pair + 2);
            }
        }
    }
};
