// Looks for a cycle among inner nodes that have one parent each, in steps that grow with the
// logarithm of their depth. Each node holds one more than the id of an ancestor, or zero once it
// has reached a root.
#pragma once
#include "cnf/graph.cuh"

struct FindParents {
    static constexpr u32 THREADS = 256;
    Pir pir;
    Span<const u32> marks;
    Span<u32> ancestors;

    DEVICE void run() const {
        Piece piece = pir.piece(thread_in_grid<THREADS>());
        if (piece.node == pir.nodes() || marks[piece.node] == DEAD) return;
        pir.for_edges(piece, [&](u32 edge) {
            if (pir.kinds[edge & ~NEGATED] >= AND) ancestors.set(edge & ~NEGATED, piece.node + 1);
        });
    }
};

/// Takes each node at least REACH times as far up as it was, and further where the other threads
/// have gone ahead. Afterwards the mark says whether it has reached a root.
struct Climb {
    static constexpr u32 THREADS = 256, REACH = 64;
    Span<u32> ancestors, marks;

    DEVICE void run() const {
        u64 node = thread_in_grid<THREADS>();
        if (node >= ancestors.size || marks[node] >= PEELED_LIVE) return;
        u32 ancestor = ancestors[node];
        for (u32 hops = 1; ancestor && hops < REACH; hops++)
            ancestors.set(node, ancestor = atomic_load(ancestors.at(ancestor - 1)));
        if (!ancestor) marks.at(node) = PEELED_LIVE;
    }
};
