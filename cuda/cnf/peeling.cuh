// Finds the live nodes by removing the dead ones: first those with no parent that are no root, then
// those whose parents are all gone. That takes no steps where all is live, however deep the graph.
// Going on from the roots removes the rest, unless there is a cycle.
#pragma once
#include "cnf/graph.cuh"

/// Gives each node its first mark, and notes what is irregular. A thread has a piece and a root.
struct CountParents {
    static constexpr u32 THREADS = 256;
    Pir pir;
    Span<const u32> roots;
    Span<u32> marks;
    Span<Status> status;
    /// The pieces to take. A launch that does not start at zero has only windows.
    u64 first, last;

    DEVICE void run() const {
        u64 thread = thread_in_grid<THREADS>();
        Status &seen = status.at(0);
        if (first && !seen.wide) return;
        bool malformed = false, falls = false, rises = false;
        auto count = [&](u32 edge) {
            u32 child = edge & ~NEGATED;
            if (child < pir.nodes()) atomic_add(marks.at(child), 1);
            else malformed = true;
        };
        if (thread < roots.size) count(roots[thread]);

        Piece piece = first + thread < last ? pir.piece(first + thread) : Piece{pir.nodes(), 0, 0, 0};
        auto follow = [&](u32 edge) {
            count(edge);
            u32 child = edge & ~NEGATED;
            falls |= child <= piece.node;
            rises |= child >= piece.node && child < pir.nodes() && pir.kinds[child] >= AND;
        };
        if (piece.node < pir.nodes()) {
            u32 node = piece.node, end = pir.offsets[node + 1];
            if (pir.kinds[node] > DECISION || pir.offsets[node] > end || end > pir.children.size) malformed = true;
            else pir.for_edges(piece, follow);
            if (end - pir.offsets[node] > WINDOW) raise_flag(seen.wide);
        }
        if (malformed) raise_flag(seen.malformed);
        if (falls) raise_flag(seen.falls);
        if (rises) raise_flag(seen.rises);
    }
};

/// A range of `children` to remove, or with an `end` of zero the branches of decision `begin`.
struct Removal {
    u32 begin, end;
};

/// Removes one level with the whole grid. The last block goes on alone while the levels are small.
struct Peel {
    static constexpr u32 THREADS = 128, SMALL_LEVEL = 2 * THREADS, BATCH = 4, SPLIT = 32, HELD = 6 * THREADS;
    enum From : u32 { QUEUE, ORPHANS, ROOTS };
    Pir pir;
    Span<const u32> roots;
    Span<u32> marks;
    Span<Removal> queue;
    Span<Status> status;
    From from;
    /// The mark of a node that is removed.
    u32 mark;
    u32 max_levels;

    DEVICE void run() const {
        Status &state = status.at(0);
        if (state.malformed || (from == QUEUE && (state.begin == state.end || state.levels >= max_levels))) return;
        u64 thread = thread_in_grid<THREADS>(), threads = u64(blocks_in_grid()) * THREADS;
        if (thread_in_block() == 0) outbox().count = 0;
        sync_block();
        if (from == QUEUE) remove_level(state.begin + thread, state.end, threads);
        if (from == ROOTS)
            for (u64 i = thread; i < roots.size; i += threads) cut(1, [&](u32) { return roots[i]; });
        if (from == ORPHANS)
            for (u64 first = thread * RUN; first < pir.nodes(); first += threads * RUN) remove_orphans(first);
        flush();
        if (!state.arrives_last()) return;

        u32 begin = state.end, end = atomic_load(state.pushed), levels = state.levels + 1;
        sync_block();
        for (; begin < end && end - begin <= SMALL_LEVEL && levels < max_levels; levels++) {
            remove_level(u64(begin) + thread_in_block(), end, THREADS);
            begin = end, end = flush();
            sync_block();
        }
        if (thread_in_block() == 0) state.begin = begin, state.end = end, state.levels = levels;
    }

  private:
    /// A block gathers what it pushes, since the queue's one counter would keep the grid waiting.
    struct Outbox {
        Removal items[HELD];
        u32 count, sent, place;
    };

    static DEVICE Outbox &outbox() {
        SHARED Outbox own;
        return own;
    }

    DEVICE void push(Removal removal) const {
        u32 slot = atomic_add(outbox().count, 1);
        if (slot < HELD) outbox().items[slot] = removal;
        else queue.set(atomic_add(status.at(0).pushed, 1), removal);
    }

    /// Returns the end of the queue. The whole block must call, and pass another barrier before it
    /// pushes again.
    DEVICE u32 flush() const {
        Outbox &own = outbox();
        sync_block();
        if (thread_in_block() == 0) {
            own.sent = least(own.count, HELD), own.count = 0;
            own.place = atomic_add(status.at(0).pushed, own.sent);
        }
        sync_block();
        for (u32 i = thread_in_block(); i < own.sent; i += THREADS) queue.set(own.place + i, own.items[i]);
        return own.place + own.sent;
    }

    DEVICE void remove(u32 node) const {
        marks.set(node, mark);
        u8 kind = pir.kinds[node];
        Removal edges = {pir.offsets[node], pir.offsets[node + 1]};
        if (kind == DECISION) edges = {node, 0};
        if (kind >= AND && (kind == DECISION || edges.begin < edges.end)) push(edges);
    }

    DEVICE void remove_orphans(u32 first) const {
        Vector<u32, RUN> parents = marks.load<RUN>(first);
        u32 orphans = 0;
        UNROLL for (u32 i = 0; i < RUN; i++) orphans |= u32(parents[i] == 0 && first + i < pir.nodes()) << i;
        for (; orphans; orphans &= ~(1u << 31 >> leading_zeros(orphans))) remove(first + 31 - leading_zeros(orphans));
    }

    /// Cuts up to BATCH edges, with their waits side by side.
    template <class Edge> DEVICE void cut(u32 count, Edge edge) const {
        u32 children[BATCH], parents[BATCH];
        UNROLL for (u32 i = 0; i < BATCH; i++) children[i] = i < count ? edge(i) & ~NEGATED : 0;
        UNROLL for (u32 i = 0; i < BATCH; i++) parents[i] = i < count ? atomic_add(marks.at(children[i]), ~0u) : 0;
        UNROLL for (u32 i = 0; i < BATCH; i++)
            if (parents[i] == 1) remove(children[i]);
    }

    DEVICE void remove_level(u64 first, u32 last, u64 step) const {
        NO_UNROLL for (u64 item = first; item < last; item += step) {
            u32 begin = atomic_load(queue.at(item).begin), end = atomic_load(queue.at(item).end);
            if (end == 0) {
                cut(2, [&](u32 branch) { return branch ? pir.if_true[begin] : pir.if_false[begin]; });
            } else if (end - begin > SPLIT) {
                // Each level splits a wide gate among up to SPLIT times as many threads.
                u64 share = SPLIT;
                while (share * SPLIT < end - begin) share *= SPLIT;
                for (u64 at = begin; at < end; at += share) push({u32(at), u32(least<u64>(at + share, end))});
            } else {
                NO_UNROLL for (u64 at = begin; at < end; at += BATCH)
                    cut(end - at, [&](u32 i) { return pir.children[at + i]; });
            }
        }
    }
};

struct FindUnpeeled {
    static constexpr u32 THREADS = 256;
    Span<const u32> marks;
    Span<Status> status;

    DEVICE void run() const {
        u64 node = thread_in_grid<THREADS>();
        if (node < marks.size && marks[node] < PEELED_LIVE) raise_flag(status.at(0).unpeeled);
    }
};
