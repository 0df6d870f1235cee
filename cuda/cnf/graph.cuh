// A PIR graph, and the state that the encoder's kernels share. See docs/cnf.md.
#pragma once
#include "device/kernel.cuh"

enum Kind : u8 { CONST, LIT, NEG_LIT, AND, OR, DECISION };

/// An edge is a node's id, with this bit if it is negated.
constexpr u32 NEGATED = 1u << 31;
/// A gate with more edges than a window is wide. LANES threads share each of its windows.
constexpr u32 WINDOW = 64, LANES = 8;

/// One thread's share of a node: every `step`th of a range of `children`.
struct Piece {
    u32 node, begin, end, step;
};

struct Pir {
    Span<const u8> kinds;
    Span<const u32> offsets, children, leaves, choices, if_false, if_true;

    DEVICE u32 nodes() const { return kinds.size; }
    DEVICE bool is_gate(u32 node) const { return kinds[node] == AND || kinds[node] == OR; }

    /// The first threads have a node each, with its edges unless it is wide. The rest have the
    /// windows of `children` that start inside a wide node, and a node's first window takes the
    /// edges before it too. The piece of a thread with nothing to do is of no node.
    DEVICE Piece piece(u64 thread) const {
        if (thread < nodes()) {
            u32 begin = offsets[thread], end = offsets[thread + 1];
            return {u32(thread), begin, end - begin > WINDOW ? begin : end, 1};
        }
        Piece none = {nodes(), 0, 0, 0};
        u64 first = (thread - nodes()) / LANES * WINDOW;
        if (first >= children.size) return none;
        u32 low = 0, high = nodes();
        while (high - low > 1) {
            u32 middle = (low + high) / 2;
            (offsets[middle] <= first ? low : high) = middle;
        }
        u32 begin = offsets[low], end = offsets[low + 1], lane = (thread - nodes()) % LANES;
        if (first < begin || first >= end || end - begin <= WINDOW) return none;
        u64 own = (first - begin < WINDOW ? begin : first) + lane;
        return {low, u32(least<u64>(own, end)), u32(least<u64>(first + WINDOW, end)), LANES};
    }

    /// Calls `visit(edge)` on a piece's edges, which are both branches for a decision's own thread.
    template <class Visit> DEVICE void for_edges(Piece piece, Visit visit) const {
        if (is_gate(piece.node)) {
            UNROLL_BY_4 for (u64 i = piece.begin; i < piece.end; i += piece.step) visit(children[i]);
        } else if (kinds[piece.node] == DECISION && piece.step == 1) {
            visit(if_false[piece.node]), visit(if_true[piece.node]);
        }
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
    /// The node at which the formula passes its limits.
    u32 overflow;
    /// Whether a live inner node has several parents, with each root as one.
    u32 shares;
    /// Whether any node is wide.
    u32 wide;
    u32 arrived, padding;

    DEVICE bool is_settled() const { return !malformed && begin == end; }

    /// Whether this block is the last to arrive. If so, it can read all that the others wrote
    /// before. The whole block must call.
    DEVICE bool arrives_last() {
        if (blocks_in_grid() == 1) return sync_block(), true;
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
