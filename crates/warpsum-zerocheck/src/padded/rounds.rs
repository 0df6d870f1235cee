use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Span, Stream, ensure_shape};
use warpsum_field::{DeviceField, Ext};

use super::{
    Trace,
    lines::Bases,
    tables::{GROUP_LINES, Tables},
};
use crate::{Result, plan::Task};

/// Some traces, one round at a time. The caller makes the messages, and corrects for the padding.
pub struct Rounds<'a, F: DeviceField> {
    stream: &'a Stream,
    tables: Tables<'a, F>,
    bases: Bases<F>,
}

impl<'a, F: DeviceField> Rounds<'a, F> {
    /// Before the first round.
    pub fn new(stream: &'a Stream, traces: &[Trace<'a, F>]) -> Result<Self> {
        let tables = Tables::new(stream, traces, &vec![Ext::ONE; traces.len()])?;
        Ok(Self { stream, tables, bases: Bases::new() })
    }

    /// For each trace, Σᵢ `eq[i]` · polynomial(row₂ᵢ + t · (row₂ᵢ₊₁ − row₂ᵢ)) at t = 0, 2 and 4.
    ///
    /// An odd height has a zero row after its last, and `eq` may go on past that pair. Until the first
    /// [`fold`](Self::fold) the constraints are left out at t = 0, where a good trace makes them zero.
    pub fn sums(&self, eq: Span<'_, Ext<F>>) -> Result<Vec<[Ext<F>; 3]>> {
        let (pairs, folded) = (self.tallest().div_ceil(2), self.tables.is_folded());
        ensure_shape!(
            eq.len() >= pairs,
            "an eq table of {} does not cover {pairs} pairs of rows",
            eq.len()
        );
        let eq = self.stream.reads(eq)?;
        let sums = match folded {
            true => self.tables.sum_tables(Task::WholeLine, eq, true)?,
            false => self.tables.sum_traces(Task::Pairs, eq)?.read()?,
        };
        let lines = sums.chunks(GROUP_LINES).map(|sums| self.bases.lines(sums));
        Ok(lines
            .map(|y| [if folded { y.at(0) } else { y.columns_at(0) }, y.at(2), y.at(4)])
            .collect())
    }

    /// Binds the variable to `r`, which halves each height, rounding up.
    pub fn fold(&mut self, r: Ext<F>) -> Result<()> {
        self.tables.bind(&[r])
    }

    /// Once folding has left no second row: for each trace and part, its columns' values.
    pub fn openings(&self) -> Result<Vec<Vec<Vec<Ext<F>>>>> {
        ensure_shape!(
            self.tables.is_folded() && self.tallest() <= 1,
            "the traces are not yet folded to one row"
        );
        self.tables.openings()
    }

    fn tallest(&self) -> usize {
        self.tables.members.iter().map(|member| member.rows).max().unwrap_or(0)
    }
}
