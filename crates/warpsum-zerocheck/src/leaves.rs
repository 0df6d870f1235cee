//! The fraction of every interaction on every row.

use warpsum_device::{Span, SpanMut, kernel, plain};
use warpsum_field::{DeviceField, Ext};

use crate::{
    Result,
    batch::{Batch, Column},
    gkr::Leaves,
    machine::{Code, Machine, WARP, Workload},
};

plain! {
    struct LeavesJob<'a, F: DeviceField> {
        start: u64,
        code: Code<'a, F>,
        columns: Span<'a, Column<'a, F>>,
        first_leaf: u32,
        rows: u32,
        scale: F,
    }
}

kernel! {
    unsafe struct FillLeaves<'a, F: DeviceField> {
        machine: Machine<'a, F>,
        jobs: Span<'a, LeavesJob<'a, F>>,
        beta_powers: Span<'a, Ext<F>>,
        numerators: SpanMut<'a, F>,
        denominators: SpanMut<'a, Ext<F>>,
        alpha: Ext<F>,
    }
}

impl<F: DeviceField> Batch<'_, F> {
    /// Where each trace's leaves start, and last their number. They lie by trace, interaction, row.
    pub(crate) fn first_leaves(&self) -> Vec<usize> {
        let counts =
            self.members.iter().map(|member| member.air.program.interactions() * member.rows());
        let ends = counts.scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    pub(crate) fn leaves(&self, alpha: Ext<F>, beta_powers: &[Ext<F>]) -> Result<Leaves<F>> {
        let (stream, first_leaves) = (self.stream, self.first_leaves());
        let mut leaves = Leaves::alloc(stream, first_leaves[self.members.len()], alpha)?;
        let (mut workload, mut jobs) = (Workload::default(), Vec::new());
        for (member, &first_leaf) in self.members.iter().zip(&first_leaves) {
            let (air, rows) = (member.air, member.rows());
            let code = self.code(member, &air.fraction_rules, &air.fraction_units);
            jobs.push(LeavesJob {
                start: workload.add(&code, air.program.fractions(), rows.div_ceil(4 * WARP)),
                code,
                columns: self.columns.of(member),
                first_leaf: first_leaf as u32,
                rows: rows as u32,
                scale: member.count_scale(),
            });
        }
        let (jobs, beta_powers) = (stream.upload(&jobs)?, stream.upload(beta_powers)?);
        workload.run(stream, |machine, grid| {
            let (jobs, beta_powers) = (jobs.span(), beta_powers.span());
            let (numerators, denominators) = leaves.spans_mut();
            stream.launch(
                &FillLeaves { machine, jobs, beta_powers, numerators, denominators, alpha },
                grid,
            )
        })?;
        Ok(leaves)
    }
}
