//! The traces on the device, with the variables so far bound. `cuda/zerocheck/padded.cuh` has the kernels.

use itertools::izip;
use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Compilation, Grid, Span, SpanMut, Stream, kernel, plain};
use warpsum_field::{DeviceField, Ext, Matrix, Sums, multilinear::eq_values, testing::Inputs};

use super::{Air, Trace};
use crate::{
    Result,
    lists::Lists,
    machine::{Code, Machine, WARP, Workload},
    multilinear::MultilinearJob,
    plan::{LINE, Plan, Task},
};

/// The sums of one variable: a line for each group.
pub(super) const GROUP_LINES: usize = LINE * LINE;
/// A thread takes several quads only where that leaves this many threads.
const QUAD_THREADS: usize = 1 << 14;
const MAX_QUADS_PER_THREAD: usize = 8;

plain! {
    struct QuadJob<'a, F: DeviceField> {
        start: u64,
        code: Code<'a, F>,
        weights: Span<'a, Ext<F>>,
        eq: Span<'a, Ext<F>>,
        columns: Span<'a, Span<'a, F>>,
        steps: u32,
        by_pairs: u32,
        first_sum: u64,
    }

    struct FoldJob<'a, F: DeviceField> {
        start: u64,
        columns: Span<'a, Span<'a, F>>,
        table: Span<'a, Ext<F>>,
        table_rows: u32,
        rows: u32,
    }
}

kernel! {
    unsafe struct SumQuads<'a, F: DeviceField> {
        machine: Machine<'a, F>,
        jobs: Span<'a, QuadJob<'a, F>>,
        sums: SpanMut<'a, u64>,
    }

    unsafe struct FoldPadded<'a, F: DeviceField> {
        jobs: Span<'a, FoldJob<'a, F>>,
        weights: Span<'a, Ext<F>>,
        tables: SpanMut<'a, Ext<F>>,
        r: Ext<F>,
    }
}

pub(super) struct Member<'a, F: DeviceField> {
    pub(super) air: &'a Air<F>,
    /// The rows that are left.
    pub(super) rows: usize,
    pub(super) public_values: Vec<F>,
    pub(super) weights: Vec<Ext<F>>,
    generated: &'a [Plan],
}

impl<F: DeviceField> Member<'_, F> {
    /// A table keeps the zero row that completes its last pair.
    fn stored_rows(&self) -> usize {
        self.rows.next_multiple_of(2)
    }
}

pub(super) struct Tables<'a, F: DeviceField> {
    stream: &'a Stream,
    pub(super) members: Vec<Member<'a, F>>,
    columns: Lists<Span<'a, F>>,
    scalars: Lists<F>,
    weights: Lists<Ext<F>>,
    /// Each trace's inputs, one after another. `None` until a variable is bound.
    folded: Option<Buffer<Ext<F>>>,
    /// Whether generated kernels serve at any size.
    always_generated: bool,
}

impl<'a, F: DeviceField> Tables<'a, F> {
    /// Each trace's weights are multiplied by its entry of `factors`.
    pub(super) fn new(
        stream: &'a Stream,
        traces: &[Trace<'a, F>],
        factors: &[Ext<F>],
    ) -> Result<Self> {
        for trace in traces {
            trace.check()?;
            trace.air.sums.request_generated(stream, trace.height());
        }
        let mut tables = Self::interpreted(stream, traces, factors)?;
        for Member { air, generated, .. } in &mut tables.members {
            *generated = air.sums.generated(stream, |plans| sample_sums(stream, air, plans))?;
        }
        Ok(tables)
    }

    fn interpreted(
        stream: &'a Stream,
        traces: &[Trace<'a, F>],
        factors: &[Ext<F>],
    ) -> Result<Self> {
        let mut members = Vec::with_capacity(traces.len());
        for (trace @ &Trace { air, .. }, &factor) in izip!(traces, factors) {
            air.sums.interpreted.share(stream)?;
            trace.parts.iter().try_for_each(|part| part.share(stream).map(drop))?;
            let (public_values, weights) = (trace.base_values(), air.term_weights(trace, factor));
            members.push(Member {
                air,
                rows: trace.height(),
                public_values,
                weights,
                generated: &[],
            });
        }
        Ok(Self {
            stream,
            columns: Lists::upload(stream, traces.iter().map(Trace::columns))?,
            scalars: Lists::upload(
                stream,
                members.iter().map(|m| m.air.sums.scalars(&m.public_values)),
            )?,
            weights: Lists::upload(stream, members.iter().map(|m| m.weights.iter().copied()))?,
            members,
            folded: None,
            always_generated: stream.device().compilation() == Compilation::Eager,
        })
    }

    pub(super) fn is_folded(&self) -> bool {
        self.folded.is_some()
    }

    /// Queues [`Task::Pairs`] or [`Task::Quads`] on the traces themselves, with sums for each.
    pub(super) fn sum_traces(&self, task: Task, eq: Span<'_, Ext<F>>) -> Result<Sums<F>> {
        let by_pairs = task == Task::Pairs;
        let (block, each) = if by_pairs { (2, GROUP_LINES) } else { (4, LINE * GROUP_LINES) };
        let mut workload = Workload::new();
        for (index, member) in self.members.iter().enumerate() {
            let quads = member.rows.div_ceil(4);
            let steps = (quads / QUAD_THREADS).clamp(1, MAX_QUADS_PER_THREAD);
            let tiles = quads.div_ceil(steps * WARP);
            let plans = match member.rows % 4 {
                0 => self.plans(member, task, tiles * steps),
                _ => std::slice::from_ref(&member.air.sums.interpreted),
            };
            workload.add((plans, task), self.scalars.of(index), tiles, |start, code| QuadJob {
                start,
                code,
                weights: self.weights.of(index),
                eq: eq.slice(..member.rows.div_ceil(block)),
                columns: self.columns.of(index),
                steps: steps as u32,
                by_pairs: by_pairs.into(),
                first_sum: (index * each) as u64,
            });
        }
        let mut sums = Sums::new(self.stream, self.members.len() * each)?;
        workload.run(self.stream, |launch, machine, jobs| {
            launch.run(&SumQuads { machine, jobs, sums: sums.from(0) })
        })?;
        Ok(sums)
    }

    /// Runs [`Task::Multilinear`] or [`Task::WholeLine`] on the folded tables, with sums for each
    /// trace if `apart`.
    pub(super) fn sum_tables(
        &self,
        task: Task,
        eq: Span<'_, Ext<F>>,
        apart: bool,
    ) -> Result<Vec<Ext<F>>> {
        let mut workload = Workload::new();
        for (index, (member, table)) in self.tables().enumerate() {
            let (eq, weights) = (eq.slice(..member.rows.div_ceil(2)), self.weights.of(index));
            let (tiles, rows) = (eq.len().div_ceil(WARP), member.stored_rows() as u32);
            let first_sum = if apart { index * GROUP_LINES } else { 0 } as u32;
            let job =
                |start, code| MultilinearJob { start, code, weights, eq, table, rows, first_sum };
            workload.add(
                (self.plans(member, task, tiles), task),
                self.scalars.of(index),
                tiles,
                job,
            );
        }
        workload.sums(self.stream, GROUP_LINES * if apart { self.members.len() } else { 1 })
    }

    /// Binds one variable, or the first two.
    pub(super) fn bind(&mut self, point: &[Ext<F>]) -> Result<()> {
        let (mut jobs, mut len) = (Vec::new(), 0);
        for (index, (member, table)) in self.tables().enumerate() {
            let rows = member.rows.div_ceil(1 << point.len()).next_multiple_of(2);
            let (columns, table_rows) = (self.columns.of(index), member.stored_rows() as u32);
            jobs.push(FoldJob { start: len as u64, columns, table, table_rows, rows: rows as u32 });
            len += member.air.inputs() * rows;
        }
        let weights =
            (!self.is_folded()).then(|| self.stream.upload(&eq_values(point))).transpose()?;
        let (jobs, mut tables) = (self.stream.upload(&jobs)?, self.stream.alloc(len)?);
        let kernel = FoldPadded {
            jobs: jobs.span(),
            weights: weights.as_ref().map_or(Span::EMPTY, Buffer::span),
            tables: tables.span_mut(),
            r: point[0],
        };
        self.stream.launch_variant(&kernel, usize::from(weights.is_some()), Grid::Threads(len))?;
        self.members
            .iter_mut()
            .for_each(|member| member.rows = member.rows.div_ceil(1 << point.len()));
        self.folded = Some(tables);
        Ok(())
    }

    /// Once no table has a second row: for each trace and part, its columns' values.
    pub(super) fn openings(&self) -> Result<Vec<Vec<Vec<Ext<F>>>>> {
        let values = self.folded.as_ref().map(Buffer::to_vec).transpose()?.unwrap_or_default();
        let mut unread = values.as_slice();
        let open = |member: &Member<'_, F>| {
            let table;
            (table, unread) = unread.split_at(member.air.inputs() * member.stored_rows());
            let value = |&input: &usize| table.get(2 * input).copied().unwrap_or_default();
            member.air.opened.iter().map(|part| part.iter().map(value).collect()).collect()
        };
        Ok(self.members.iter().map(open).collect())
    }

    /// The tables are empty until a variable is bound.
    fn tables(&self) -> impl Iterator<Item = (&Member<'a, F>, Span<'_, Ext<F>>)> {
        let mut rest = self.folded.as_ref().map_or(Span::EMPTY, Buffer::span);
        self.members.iter().map(move |member| {
            let len = rest.len().min(member.air.inputs() * member.stored_rows());
            let table = rest.slice(..len);
            rest = rest.slice(len..);
            (member, table)
        })
    }

    fn plans(&self, member: &Member<'a, F>, task: Task, tiles: usize) -> &'a [Plan] {
        member.air.sums.fastest(self.stream, (member.generated, self.always_generated), task, tiles)
    }
}

/// What the kernels of `plans`, or else the interpreter's, make of a few fixed random rows.
fn sample_sums<F: DeviceField>(
    stream: &Stream,
    air: &Air<F>,
    plans: &[Plan],
) -> Result<Vec<Ext<F>>> {
    const ROWS: usize = 20;
    let (mut random, counts) = (Inputs::new(0), air.counts);
    let part =
        |&width: &usize| Matrix::from_columns(stream, &random.elements(ROWS * width), ROWS, width);
    let parts = air.dag.widths.iter().map(part).collect::<Result<Vec<_>, _>>()?;
    let trace = Trace {
        air,
        parts: parts.iter().collect(),
        public_values: &random.elements(counts.public_values),
        challenges: &random.challenges(counts.challenges),
        constraint_weights: &random.challenges(counts.constraints),
        column_weights: &random.challenges(air.dag.columns()),
    };
    let mut tables = Tables::interpreted(stream, &[trace], &[Ext::ONE])?;
    (tables.members[0].generated, tables.always_generated) = (plans, true);
    let eq = stream.upload(&random.challenges(ROWS))?;
    let first = tables.sum_traces(Task::Quads, eq.span())?.read()?;
    tables.bind(&random.challenges(2))?;
    Ok([first, tables.sum_tables(Task::WholeLine, eq.span(), false)?].concat())
}
