// An input of the rules, read straight from a trace.
#pragma once
#include "field/monty.cuh"

template <class F> struct Column {
    enum Kind : u32 { CURRENT, NEXT, IS_FIRST, IS_LAST, IS_TRANSITION };
    /// Empty for a selector.
    Span<const F> cells;
    /// The height, a power of two, minus one.
    u32 last;
    Kind kind;

    /// Rows `row` to `row + 4`. Past its end a column repeats.
    DEVICE Vector<F, 4> four(u32 row) const {
        if (kind <= NEXT && last >= 3 && row % 4 == 0) {
            Vector<F, 4> rows = cells.template load<4>(row & last);
            return kind == CURRENT ? rows : Vector<F, 4>{{rows[1], rows[2], rows[3], cells[(row + 4) & last]}};
        }
        return {{one(row), one(row + 1), one(row + 2), one(row + 3)}};
    }

  private:
    DEVICE F one(u32 row) const {
        if (kind <= NEXT) return cells[(row + kind) & last];
        bool at_edge = (row & last) == (kind == IS_FIRST ? 0 : last);
        return at_edge != (kind == IS_TRANSITION) ? F::one() : F::zero();
    }
};
