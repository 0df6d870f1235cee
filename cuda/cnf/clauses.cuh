// Writes each live node's clauses, a piece to a thread.
#pragma once
#include "cnf/numbering.cuh"

struct WriteClauses {
    static constexpr u32 THREADS = 256;
    Pir pir;
    Span<const u32> marks;
    Variables variables;
    Span<const Start> starts;
    Span<i32> literals;
    /// Entry j + 1 is where clause j ends.
    Span<u32> offsets;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        if (thread == 0) offsets.set(0, 0);
        Piece piece = pir.piece(thread);
        u32 node = piece.node;
        if (node == pir.nodes() || marks[node] == DEAD) return;
        if (pir.is_gate(node)) return write_gate(piece, thread == node);
        if (thread != node) return;

        Start next = starts[node];
        auto clause = [&](auto... terms) {
            (literals.set(next.literal++, terms), ...);
            offsets.set(++next.clause, next.literal);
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
            i32 x = variables.choices[pir.choices[node]], f = literal_of(pir.if_false[node]), t = literal_of(pir.if_true[node]);
            clause(-x, -t, v), clause(x, -f, v), clause(-x, t, -v), clause(x, f, -v);
        }
    }

  private:
    DEVICE i32 leaf_of(u32 node) const { return variables.leaves[pir.leaves[node]]; }

    /// A `LIT` node's own thread may or may not have filled its variable in.
    DEVICE i32 literal_of(u32 edge) const {
        u32 node = edge & ~NEGATED;
        i32 variable = variables.nodes[node];
        if (variable == 0) variable = leaf_of(node);
        return edge & NEGATED ? -variable : variable;
    }

    /// And: [-v c] for each child, then [-c … v]. Or: [-c v] for each, then [-v c …].
    DEVICE void write_gate(Piece piece, bool is_first) const {
        u32 node = piece.node, first = pir.offsets[node], count = pir.offsets[node + 1] - first;
        bool is_and = pir.kinds[node] == AND;
        i32 v = variables.nodes[node];
        Start start = starts[node];
        u32 long_clause = start.literal + 2 * count;
        if (is_first) {
            literals.set(long_clause + (is_and ? count : 0), is_and ? v : -v);
            offsets.set(start.clause + count + 1, long_clause + count + 1);
        }
        for (u32 done = piece.begin - first, end = piece.end - first; done < end; done += 4) {
            i32 children[4];
            UNROLL for (u32 i = 0; i < 4; i++) children[i] = done + i < end ? literal_of(pir.children[first + done + i]) : 0;
            UNROLL for (u32 i = 0; i < 4; i++) {
                i32 c = children[i];
                if (c == 0) break;
                u32 k = done + i, pair = start.literal + 2 * k;
                literals.set(pair, is_and ? -v : -c), literals.set(pair + 1, is_and ? c : v);
                literals.set(long_clause + k + !is_and, is_and ? -c : c);
                offsets.set(start.clause + k + 1, pair + 2);
            }
        }
    }
};
