//! The fraction of every interaction on every row.

use warpsum_device::{Span, SpanMut, kernel, plain};
use warpsum_field::{DeviceField, Ext};

use crate::{
    Result,
    batch::{Batch, Column},
    gkr::Leaves,
    machine::{Code, Machine, WARP, Workload},
    plan::Task,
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
        let counts = self
            .members
            .iter()
            .map(|member| member.air.sums.program.interactions() * member.rows());
        let ends = counts.scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    pub(crate) fn leaves(&self, alpha: Ext<F>, beta_powers: &[Ext<F>]) -> Result<Leaves<F>> {
        let (stream, first_leaves) = (self.stream, self.first_leaves());
        let mut leaves = Leaves::alloc(stream, first_leaves[self.members.len()], alpha)?;
        let mut workload = Workload::new();
        for (member, &first_leaf) in self.members.iter().zip(&first_leaves) {
            let (columns, rows, scale) =
                (self.columns.of(member.index), member.rows() as u32, member.count_scale());
            let job = |start, code| LeavesJob {
                start,
                code,
                columns,
                first_leaf: first_leaf as u32,
                rows,
                scale,
            };
            let tiles = member.rows().div_ceil(4 * WARP);
            workload.add(
                (std::slice::from_ref(&member.air.fractions), Task::Whole),
                self.scalars.of(member.index),
                tiles,
                job,
            );
        }
        let beta_powers = stream.upload(beta_powers)?;
        workload.run(stream, |launch, machine, jobs| {
            let ((numerators, denominators), beta_powers) =
                (leaves.spans_mut(), beta_powers.span());
            launch.run(&FillLeaves { machine, jobs, beta_powers, numerators, denominators, alpha })
        })?;
        Ok(leaves)
    }
}
