//! Round 0 on the device: each class's sum at every point of its cosets.

use std::{ops::Range, slice};

use warpsum_device::{Buffer, Grid, Span, SpanMut, kernel, plain};
use warpsum_field::{DeviceField, Ext, Sums, univariate::subgroup_weights};

use crate::{
    Result,
    air::Cosets,
    batch::{Batch, Column, Member},
    lists::Lists,
    machine::{Code, Machine, Workload},
    plan::{Task, cosets_of},
};

/// The cosets are extended and summed in passes. A pass has as many cells as the traces, within
/// these limits, or one tile.
const MIN_PASS_CELLS: usize = 1 << 24;
const MAX_PASS_CELLS: usize = 1 << 28;
/// A tile has 2⁷ runs, or all those of a shorter trace.
pub(crate) const LOG_WHOLE_TILE: usize = 7;

plain! {
    struct Extension {
        offset: u64,
        points: u32,
        inputs: u32,
        log_tile: u32,
    }

    struct ExtendJob<'a, F: DeviceField> {
        start: u64,
        columns: Span<'a, Column<'a, F>>,
        cosets: Span<'a, Cosets>,
        extension: Extension,
        first_run: u64,
    }

    struct UnivariateJob<'a, F: DeviceField> {
        start: u64,
        code: Code<'a, F>,
        weights: Span<'a, Ext<F>>,
        eq: Span<'a, Ext<F>>,
        extension: Extension,
        first_sum: u64,
    }

    struct BindJob<'a, F: DeviceField> {
        start: u64,
        columns: Span<'a, Column<'a, F>>,
        log_runs: u64,
    }
}

kernel! {
    unsafe struct ExtendRuns<'a, F: DeviceField> {
        jobs: Span<'a, ExtendJob<'a, F>>,
        shifts: Span<'a, F>,
        scratch: SpanMut<'a, F>,
        threads: u64,
    }

    unsafe struct SumUnivariate<'a, F: DeviceField> {
        machine: Machine<'a, F>,
        jobs: Span<'a, UnivariateJob<'a, F>>,
        scratch: Span<'a, F>,
        sums: SpanMut<'a, u64>,
    }

    unsafe struct BindRuns<'a, F: DeviceField> {
        jobs: Span<'a, BindJob<'a, F>>,
        weights: Span<'a, Ext<F>>,
        tables: SpanMut<'a, Ext<F>>,
    }
}

/// Coset c of the skip domain is this element times the domain.
pub(crate) fn coset_shift<F: DeviceField>(coset: usize) -> F {
    F::GENERATOR.exp_u64(coset as u64)
}

/// Some tiles of one trace, and their place in the scratch buffer.
struct Piece<'a, F> {
    member: &'a Member<'a, F>,
    tiles: Range<usize>,
    extension: Extension,
    first_sum: usize,
}

impl<F: DeviceField> Member<'_, F> {
    fn univariate_sums(&self) -> usize {
        let cosets = self.air.sums.program.classes().iter().map(|class| cosets_of(class).len());
        cosets.sum::<usize>() << self.air.log_skip
    }
}

impl<F: DeviceField> Batch<'_, F> {
    /// Σ eq[run] · Σ weight · term for each trace, each of its classes and each point of the class's
    /// cosets, in that order. A trace uses the first entries of `eq`.
    pub(crate) fn univariate_sums(
        &self,
        weights: &Lists<Ext<F>>,
        eq: Span<'_, Ext<F>>,
    ) -> Result<Vec<Ext<F>>> {
        let Self { stream, settings, .. } = *self;
        let (passes, scratch_cells) = self.plan_passes();
        let mut scratch = stream.alloc(scratch_cells)?;
        let mut sums = Sums::new(stream, self.members.iter().map(Member::univariate_sums).sum())?;
        let scale = F::ONE.div_2exp_u64(settings.log_skip as u64);
        let powers =
            |coset| coset_shift::<F>(coset).shifted_powers(scale).take(1 << settings.log_skip);
        let shifts = stream.upload(&Vec::from_iter((0..settings.degree).flat_map(powers)))?;
        for pieces in passes {
            self.extend(&pieces, shifts.span(), scratch.span_mut())?;
            self.sum(&pieces, weights, eq, scratch.span(), sums.from(0))?;
        }
        Ok(sums.read()?)
    }

    /// Packs the traces' tiles into passes, and returns those with the size of the largest.
    fn plan_passes(&self) -> (Vec<Vec<Piece<'_, F>>>, usize) {
        let cells = self.members.iter().map(|member| member.rows() * member.air.inputs.len());
        let room = cells.sum::<usize>().clamp(MIN_PASS_CELLS, MAX_PASS_CELLS);
        let (mut passes, mut pass) = (Vec::new(), Vec::new());
        let (mut used, mut largest, mut first_sum) = (0, 0, 0);
        for member in &self.members {
            let program = &member.air.sums.program;
            let (points, inputs) =
                (program.degree() << self.settings.log_skip, program.inputs().len());
            let (runs, log_tile) =
                (1usize << member.variables, member.variables.clamp(2, LOG_WHOLE_TILE));
            let (mut next, tiles) = (0, runs.div_ceil(1 << log_tile));
            let tile_cells = (points * inputs).max(1) << log_tile;
            while next < tiles {
                if used > 0 && used + tile_cells > room {
                    passes.push(std::mem::take(&mut pass));
                    used = 0;
                }
                let count = ((room - used) / tile_cells).clamp(1, tiles - next);
                let [points, inputs, log_tile] = [points, inputs, log_tile].map(|n| n as u32);
                let extension = Extension { offset: used as u64, points, inputs, log_tile };
                pass.push(Piece { member, tiles: next..next + count, extension, first_sum });
                (next, used) = (next + count, used + count * tile_cells);
                largest = largest.max(used);
            }
            first_sum += member.univariate_sums();
        }
        passes.push(pass);
        (passes, largest)
    }

    fn extend(
        &self,
        pieces: &[Piece<'_, F>],
        shifts: Span<'_, F>,
        scratch: SpanMut<'_, F>,
    ) -> Result<()> {
        let (mut threads, mut jobs) = (0, Vec::new());
        for &Piece { member, ref tiles, extension, .. } in pieces {
            jobs.push(ExtendJob {
                start: threads as u64,
                columns: self.columns.of(member.index),
                cosets: member.air.cosets.span(),
                extension,
                first_run: (tiles.start as u64) << extension.log_tile,
            });
            threads += (tiles.len() * extension.inputs as usize) << extension.log_tile;
        }
        let jobs = self.stream.upload(&jobs)?;
        let kernel = ExtendRuns { jobs: jobs.span(), shifts, scratch, threads: threads as u64 };
        Ok(self.stream.launch_variant(&kernel, self.settings.log_skip, Grid::Threads(threads))?)
    }

    fn sum(
        &self,
        pieces: &[Piece<'_, F>],
        weights: &Lists<Ext<F>>,
        eq: Span<'_, Ext<F>>,
        scratch: Span<'_, F>,
        mut sums: SpanMut<'_, u64>,
    ) -> Result<()> {
        let mut workload = Workload::new();
        for &Piece { member, ref tiles, extension, first_sum } in pieces {
            let whole_tiles = member.variables >= LOG_WHOLE_TILE;
            let plans = if whole_tiles {
                self.plans(member, Task::Univariate, tiles.len())
            } else {
                slice::from_ref(&member.air.sums.interpreted)
            };
            let (weights, first_sum) = (weights.of(member.index), first_sum as u64);
            let eq = eq.slice(tiles.start << extension.log_tile..1 << member.variables);
            let job =
                |start, code| UnivariateJob { start, code, weights, eq, extension, first_sum };
            workload.add(
                (plans, Task::Univariate),
                self.scalars.of(member.index),
                tiles.len(),
                job,
            );
        }
        Ok(workload.run(self.stream, |launch, machine, jobs| {
            launch.run(&SumUnivariate { machine, jobs, scratch, sums: sums.reborrow() })
        })?)
    }

    /// Every run of every input at `challenge`: by trace, then input, then run.
    pub(crate) fn bind_runs(&self, challenge: Ext<F>) -> Result<Buffer<Ext<F>>> {
        let (mut len, mut jobs) = (0, Vec::new());
        for member in &self.members {
            let (columns, log_runs) = (self.columns.of(member.index), member.variables as u64);
            jobs.push(BindJob { start: len as u64, columns, log_runs });
            len += columns.len() << log_runs;
        }
        let (jobs, mut tables) = (self.stream.upload(&jobs)?, self.stream.alloc(len)?);
        let weights = self.stream.upload(&subgroup_weights(self.settings.log_skip, challenge))?;
        let kernel =
            BindRuns { jobs: jobs.span(), weights: weights.span(), tables: tables.span_mut() };
        self.stream.launch(&kernel, Grid::Threads(len))?;
        Ok(tables)
    }
}
