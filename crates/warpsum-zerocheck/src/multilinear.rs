//! The later rounds on the device: the tables of every trace, side by side.

use warpsum_device::{Buffer, Span, SpanMut, Stream, kernel, plain};
use warpsum_field::{
    DeviceField, Ext, Sums,
    multilinear::{EqSuffixes, fold},
};

use crate::{
    Result,
    batch::{Batch, Member},
    lists::Lists,
    machine::{Code, Machine, WARP, Workload},
    plan::{Task, first_sum_of_degree},
};

plain! {
    pub(crate) struct MultilinearJob<'a, F: DeviceField> {
        pub(crate) start: u64,
        pub(crate) code: Code<'a, F>,
        pub(crate) weights: Span<'a, Ext<F>>,
        pub(crate) eq: Span<'a, Ext<F>>,
        pub(crate) table: Span<'a, Ext<F>>,
        pub(crate) rows: u32,
        pub(crate) first_sum: u32,
    }
}

kernel! {
    unsafe struct SumMultilinear<'a, F: DeviceField> {
        machine: Machine<'a, F>,
        jobs: Span<'a, MultilinearJob<'a, F>>,
        sums: SpanMut<'a, u64>,
    }
}

impl<F: DeviceField> Workload<MultilinearJob<'_, F>> {
    /// Runs the jobs, which add to `count` sums.
    pub(crate) fn sums(self, stream: &Stream, count: usize) -> Result<Vec<Ext<F>>> {
        let mut sums = Sums::new(stream, count)?;
        self.run(stream, |launch, machine, jobs| {
            launch.run(&SumMultilinear { machine, jobs, sums: sums.from(0) })
        })?;
        Ok(sums.read()?)
    }
}

/// Every trace's inputs, with the variables so far bound.
pub(crate) struct Tables<'a, F: DeviceField> {
    batch: &'a Batch<'a, F>,
    weights: Lists<Ext<F>>,
    eq: &'a EqSuffixes<F>,
    bound: usize,
    /// The traces lie tallest first, so those that run out of variables are always at the end.
    unfinished: Buffer<Ext<F>>,
    /// One row for each trace, filled from the end.
    finished: Buffer<Ext<F>>,
}

impl<'a, F: DeviceField> Tables<'a, F> {
    /// Binds the skipped variables to `challenge`.
    pub(crate) fn new(
        batch: &'a Batch<'a, F>,
        challenge: Ext<F>,
        weights: impl FnOnce() -> Result<Lists<Ext<F>>>,
        eq: &'a EqSuffixes<F>,
    ) -> Result<Self> {
        // The host works out the weights while the device binds.
        let unfinished = batch.bind_runs(challenge)?;
        let finished = batch.stream.alloc(inputs_of(&batch.members))?;
        let mut tables = Self { batch, weights: weights()?, eq, bound: 0, unfinished, finished };
        tables.set_finished_aside()?;
        Ok(tables)
    }

    /// The traces that still have variables.
    pub(crate) fn live(&self) -> &'a [Member<'a, F>] {
        let members = &self.batch.members;
        &members[..members.partition_point(|member| member.variables > self.bound)]
    }

    fn live_len(&self) -> usize {
        self.live().iter().map(|m| m.air.inputs.len() << (m.variables - self.bound)).sum()
    }

    fn set_finished_aside(&mut self) -> Result<()> {
        let rows = self.unfinished.span().slice(self.live_len()..);
        let first = inputs_of(self.live());
        if !rows.is_empty() {
            self.batch
                .stream
                .copy(self.finished.span_mut().slice(first..first + rows.len()), rows)?;
        }
        Ok(())
    }

    /// For each live trace, this round's sums as `first_sum_of_degree` lays them out.
    pub(crate) fn round_sums(&self) -> Result<Vec<Vec<Ext<F>>>> {
        let each = first_sum_of_degree(self.batch.settings.degree + 1);
        let eq = self.eq.of_last(self.batch.variables() - self.bound - 1);
        let shape = |member: &Member<'_, F>| (1 << (member.variables - self.bound), eq);
        let sums = self.sum(self.live(), self.unfinished.span(), shape, Task::Multilinear, each)?;
        Ok(sums.chunks(each).map(<[_]>::to_vec).collect())
    }

    pub(crate) fn bind(&mut self, challenge: Ext<F>) -> Result<()> {
        let live = self.unfinished.span().slice(..self.live_len());
        self.unfinished = fold(self.batch.stream, live, challenge)?;
        self.bound += 1;
        self.set_finished_aside()
    }

    /// Once every variable is bound: each trace's weighted terms, summed afresh.
    pub(crate) fn final_sums(&self) -> Result<Vec<Ext<F>>> {
        let shape = |m: &Member<'_, F>| (1, self.eq.of_last(self.batch.variables() - m.variables));
        self.sum(&self.batch.members, self.finished.span(), shape, Task::Whole, 1)
    }

    /// Once every variable is bound: for each trace and part, the values that it opens.
    pub(crate) fn openings(&self) -> Result<Vec<Vec<Vec<Ext<F>>>>> {
        let values = self.finished.to_vec()?;
        let mut unread = values.as_slice();
        let open = |member: &Member<'_, F>| {
            let inputs;
            (inputs, unread) = unread.split_at(member.air.inputs.len());
            member.air.opened.iter().map(|part| part.iter().map(|&i| inputs[i]).collect()).collect()
        };
        Ok(self.batch.members.iter().map(open).collect())
    }

    /// `shape` gives a trace's rows in `tables`, and the eq table whose first entries weigh them.
    fn sum<'b>(
        &'b self,
        members: &[Member<'a, F>],
        mut tables: Span<'b, Ext<F>>,
        shape: impl Fn(&Member<'_, F>) -> (usize, Span<'b, Ext<F>>),
        task: Task,
        sums_each: usize,
    ) -> Result<Vec<Ext<F>>> {
        let mut workload = Workload::new();
        for member in members {
            let (rows, eq) = shape(member);
            let (len, eq) = (member.air.inputs.len() * rows, eq.slice(..rows.div_ceil(2)));
            let (table, tiles, weights) =
                (tables.slice(..len), eq.len().div_ceil(WARP), self.weights.of(member.index));
            let (rows, first_sum) = (rows as u32, (member.index * sums_each) as u32);
            let job =
                |start, code| MultilinearJob { start, code, weights, eq, table, rows, first_sum };
            workload.add(
                (self.batch.plans(member, task, tiles), task),
                self.batch.scalars.of(member.index),
                tiles,
                job,
            );
            tables = tables.slice(len..);
        }
        workload.sums(self.batch.stream, members.len() * sums_each)
    }
}

fn inputs_of<F>(members: &[Member<'_, F>]) -> usize {
    members.iter().map(|member| member.air.inputs.len()).sum()
}
