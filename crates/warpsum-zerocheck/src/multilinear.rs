//! The later rounds on the device: the tables of every trace, side by side.

use warpsum_device::{Buffer, Span, SpanMut, kernel, plain};
use warpsum_field::{
    DeviceField, Ext, Sums,
    multilinear::{EqSuffixes, fold},
};

use crate::{
    Air, Result,
    air::first_sum_of_degree,
    batch::{Batch, Lists, Member},
    machine::{Code, Machine, Unit, WARP, Workload},
};

plain! {
    struct MultilinearJob<'a, F: DeviceField> {
        start: u64,
        code: Code<'a, F>,
        weights: Span<'a, Ext<F>>,
        eq: Span<'a, Ext<F>>,
        table: Span<'a, Ext<F>>,
        rows: u32,
        first_sum: u32,
    }
}

kernel! {
    unsafe struct SumMultilinear<'a, F: DeviceField> {
        machine: Machine<'a, F>,
        jobs: Span<'a, MultilinearJob<'a, F>>,
        sums: SpanMut<'a, u64>,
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
        let sums = self.sum(
            self.live(),
            self.unfinished.span(),
            shape,
            |air| &air.multilinear_units,
            each,
        )?;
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
        self.sum(&self.batch.members, self.finished.span(), shape, |air| &air.check_units, 1)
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
        members: &[Member<'b, F>],
        mut tables: Span<'b, Ext<F>>,
        shape: impl Fn(&Member<'_, F>) -> (usize, Span<'b, Ext<F>>),
        units: fn(&Air<F>) -> &Buffer<Unit>,
        sums_each: usize,
    ) -> Result<Vec<Ext<F>>> {
        let (mut workload, mut jobs) = (Workload::default(), Vec::new());
        for member in members {
            let (air, (rows, eq)) = (member.air, shape(member));
            let (code, pairs) =
                (self.batch.code(member, &air.sum_rules, units(air)), rows.div_ceil(2));
            jobs.push(MultilinearJob {
                start: workload.add(&code, air.program.sums(), pairs.div_ceil(WARP)),
                code,
                weights: self.weights.of(member),
                eq: eq.slice(..pairs),
                table: tables.slice(..air.inputs.len() * rows),
                rows: rows as u32,
                first_sum: (member.index * sums_each) as u32,
            });
            tables = tables.slice(air.inputs.len() * rows..);
        }
        let stream = self.batch.stream;
        let (jobs, mut sums) =
            (stream.upload(&jobs)?, Sums::new(stream, members.len() * sums_each)?);
        workload.run(stream, |machine, grid| {
            stream.launch(&SumMultilinear { machine, jobs: jobs.span(), sums: sums.from(0) }, grid)
        })?;
        Ok(sums.read()?)
    }
}

fn inputs_of<F>(members: &[Member<'_, F>]) -> usize {
    members.iter().map(|member| member.air.inputs.len()).sum()
}
