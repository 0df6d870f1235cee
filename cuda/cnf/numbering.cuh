// Gives out variables, and each node's place among the clauses. The first two kernels do nothing
// until the peeling is settled.
#pragma once
#include "cnf/graph.cuh"

/// The three tables of variables, by node, leaf id and choice id.
struct Variables {
    Span<u32> nodes, leaves, choices;
};

/// Puts a 1 in the tables for each input that a live node reads, and notes any sharing.
struct MarkInputs {
    static constexpr u32 THREADS = 256;
    Pir pir;
    Span<const u32> marks;
    Variables variables;
    Span<Status> status;

    DEVICE void run() const {
        u64 node = thread_in_grid<THREADS>();
        if (node >= pir.nodes() || !status.at(0).is_settled() || marks[node] == DEAD) return;
        u8 kind = pir.kinds[node];
        if (kind >= AND && marks[node] > 1) raise_flag(status.at(0).shares);
        if (kind != LIT && kind != NEG_LIT && kind != DECISION) return;
        u32 id = kind == DECISION ? pir.choices[node] : pir.leaves[node];
        if (id < pir.nodes()) (kind == DECISION ? variables.choices : variables.leaves).set(id, 1);
        else raise_flag(status.at(0).far_inputs);
    }
};

/// A thread has `steps` * STEP consecutive places of each array, and a block a tile of them.
struct Tiles {
    static constexpr u32 THREADS = 128, STEP = 8;
    Pir pir;
    Span<const u32> marks;
    Variables variables;
    /// Each tile's totals, and then the totals of all before it.
    Span<Totals> tiles;
    Span<Status> status;
    u64 steps;

    /// Calls `visit(first place)` for each of this thread's steps.
    template <class Visit> DEVICE void for_steps(Visit visit) const {
        u64 first = thread_in_grid<THREADS>() * steps * STEP, end = least<u64>(first + steps * STEP, pir.nodes());
        NO_UNROLL for (; first < end; first += STEP) visit(first);
    }

    /// Calls `visit(i, totals)` for each place of a step.
    template <class Visit> DEVICE void for_places(u64 first, Visit visit) const {
        auto live = marks.load<STEP>(first);
        auto leaves = variables.leaves.load<STEP>(first), choices = variables.choices.load<STEP>(first);
        UNROLL for (u32 i = 0; i < STEP; i++) {
            u64 node = least<u64>(first + i, pir.nodes() - 1), children = pir.offsets[node + 1] - pir.offsets[node];
            u8 kind = node == first + i && live[i] != DEAD ? pir.kinds[node] : u8(LIT);
            u64 clauses = kind == CONST ? 1 : kind == NEG_LIT ? 2 : kind == DECISION ? 4 : 0;
            if (kind == AND || kind == OR) clauses = children + 1;
            u64 literals = kind == AND || kind == OR ? 3 * children + 1 : clauses * least<u64>(clauses, 3);
            visit(i, Totals{{leaves[i], choices[i], kind != LIT, clauses, literals}});
        }
    }

    static DEVICE void add(Totals &sum, const Totals &term) {
        UNROLL for (u32 k = 0; k < Totals::COUNTS; k++) sum.of[k] += term.of[k];
    }

    DEVICE Totals own_totals() const {
        Totals own = {};
        for_steps([&](u64 first) { for_places(first, [&](u32, Totals totals) { add(own, totals); }); });
        return own;
    }

    /// The totals of the threads before this one. The whole block must call, and pass another
    /// barrier before it calls again.
    static DEVICE Totals before(const Totals &own) {
        SHARED u64 sums[Totals::COUNTS][THREADS + 1];
        UNROLL for (u32 k = 0; k < Totals::COUNTS; k++) sums[k][thread_in_block()] = own.of[k];
        sync_block();
        if (thread_in_block() < Totals::COUNTS) {
            u64 *row = sums[thread_in_block()], sum = 0;
            for (u32 first = 0; first < THREADS; first += 8) {
                u64 terms[8];
                UNROLL for (u32 i = 0; i < 8; i++) terms[i] = row[first + i];
                UNROLL for (u32 i = 0; i < 8; i++) row[first + i] = sum, sum += terms[i];
            }
        }
        sync_block();
        Totals earlier;
        UNROLL for (u32 k = 0; k < Totals::COUNTS; k++) earlier.of[k] = sums[k][thread_in_block()];
        return earlier;
    }
};

/// Each block sums its tile. The last to finish sums the tiles.
struct Tally : Tiles {
    DEVICE void run() const {
        if (!status.at(0).is_settled()) return;
        bool is_last = thread_in_block() == THREADS - 1;
        Totals own = own_totals(), sum = before(own);
        if (is_last) add(sum, own), tiles.set(block_in_grid(), sum);
        if (!status.at(0).arrives_last()) return;

        u64 share = (tiles.size + THREADS - 1) / THREADS;
        u64 first = thread_in_block() * share, end = least(first + share, tiles.size);
        own = {};
        UNROLL_BY_4 for (u64 tile = first; tile < end; tile++) add(own, tiles[tile]);
        sum = before(own);
        UNROLL_BY_4 for (u64 tile = first; tile < end; tile++) own = tiles[tile], tiles.set(tile, sum), add(sum, own);
        if (is_last) status.at(0).totals = sum;
    }
};

/// Where a node's clauses and literals start.
struct Start {
    u32 clause, literal;
};

/// A `LIT` node's variable stays zero, since its leaf's may not be known yet.
struct Number {
    static constexpr u32 THREADS = Tiles::THREADS, STEP = Tiles::STEP;
    Tiles graph;
    Span<Start> starts;
    u32 max_variables, max_literals;

    DEVICE void run() const {
        Status &status = graph.status.at(0);
        Totals next = graph.before(graph.own_totals());
        graph.add(next, graph.tiles[block_in_grid()]);
        next.of[Totals::CHOICES] += status.totals.of[Totals::LEAVES];
        next.of[Totals::VARIABLES] += status.totals.of[Totals::LEAVES] + status.totals.of[Totals::CHOICES];
        graph.for_steps([&](u64 first) { number_step(first, next); });
    }

  private:
    DEVICE void number_step(u64 first, Totals &next) const {
        auto fits = [&] {
            return next.of[Totals::VARIABLES] <= max_variables && next.of[Totals::LITERALS] <= max_literals;
        };
        Vector<u32, STEP> numbers[3];
        Vector<Start, STEP> places;
        graph.for_places(first, [&](u32 i, Totals own) {
            places[i] = {u32(next.of[Totals::CLAUSES]), u32(next.of[Totals::LITERALS])};
            bool fitted = fits();
            graph.add(next, own);
            if (fitted && !fits()) graph.status.at(0).overflow = first + i;
            UNROLL for (u32 k = 0; k < 3; k++) numbers[k][i] = own.of[k] ? next.of[k] : 0;
        });
        graph.variables.leaves.store(first, numbers[Totals::LEAVES]);
        graph.variables.choices.store(first, numbers[Totals::CHOICES]);
        graph.variables.nodes.store(first, numbers[Totals::VARIABLES]);
        starts.store(first, places);
    }
};
