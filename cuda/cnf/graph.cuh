// A PIR graph, and the state that the encoder's kernels share. See docs/cnf.md.
#pragma once
#include "device/kernel.cuh"

enum Kind : u8 { CONST, LIT, NEG_LIT, AND, OR, DECISION };

/// An edge is a node's id, with this bit if it is negated.
constexpr u32 NEGATED = 1u << 31;
/// No thread takes more edges than this.
constexpr u32 WINDOW = 32;

/// One thread's share of a node: all of it, or some of a wide gate's edges.
struct Piece {
    u32 node, begin, end;
};

struct Pir {
    Span<const u8> kinds;
    Span<const u32> offsets, children, leaves, choices, if_false, if_true;

    DEVICE u32 nodes() const { return kinds.size; }
    DEVICE bool is_gate(u32 node) const { return kinds[node] == AND || kinds[node] == OR; }

    /// The first threads have a node each, and its edges unless it is wide: then only those up to a
    /// multiple of WINDOW. The rest have a window of `children` each, which is theirs if it starts
    /// inside a wide node. The piece of a thread with nothing to do is of no node.
    DEVICE Piece piece(u64 thread) const {
        if (thread < nodes()) {
            u32 begin = offsets[thread], end = offsets[thread + 1];
            return {u32(thread), begin, end - begin > WINDOW ? (begin | (WINDOW - 1)) + 1 : end};
        }
        u64 first = (thread - nodes()) * WINDOW;
        if (first >= children.size) return {nodes(), 0, 0};
        u32 low = 0, high = nodes();
        while (high - low > 1) {
            u32 middle = (low + high) / 2;
            (offsets[middle] <= first ? low : high) = middle;
        }
        u32 begin = offsets[low], end = offsets[low + 1];
        if (first <= begin || first >= end || end - begin <= WINDOW) return {nodes(), 0, 0};
        return {low, u32(first), u32(least<u64>(first + WINDOW, end))};
    }
};

/// What some nodes add to the formula, or the ids at their places to its inputs.
struct Totals {
    enum Count { LEAVES, CHOICES, VARIABLES, CLAUSES, LITERALS, COUNTS };
    u64 of[COUNTS];
};

/// It starts as zeros.
struct Status {
    Totals totals;
    /// Some node, live or not, has a bad kind, child or offset, or a root is no node.
    u32 malformed;
    /// Whether an edge leads to a smaller id, and one to an inner node of a larger id.
    u32 falls, rises;
    /// The level of the queue that is next, and how many items have been pushed.
    u32 begin, end, pushed;
    u32 levels, unpeeled;
    /// Whether a live leaf or choice has an id past the tables.
    u32 far_inputs;
    /// One more than the node at which the formula passes its limits.
    u32 overflow;
    u32 arrived, padding;

    DEVICE bool is_settled() const { return !malformed && begin == end; }

    /// Whether this block is the last to arrive. If so, it can read all that the others wrote
    /// before. The whole block must call.
    DEVICE bool arrives_last() {
        SHARED bool last;
        fence();
        sync_block();
        if (thread_in_block() == 0) {
            last = atomic_add(arrived, 1) + 1 == blocks_in_grid();
            if (last) arrived = 0;
            fence();
        }
        sync_block();
        return last;
    }
};

/// A read first spares the cache a write from every thread.
DEVICE void raise_flag(u32 &flag) {
    if (!flag) flag = 1;
}

/// A node's mark is the number of its parents and roots that are left, or one of these.
constexpr u32 DEAD = ~0u, PEELED_LIVE = ~1u;
/// The marks and the tables are padded to whole runs, which a thread moves at once.
constexpr u32 RUN = 16;
