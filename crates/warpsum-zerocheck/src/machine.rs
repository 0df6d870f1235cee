//! The host's side of `cuda/zerocheck/rules.cuh`: sorts jobs into launches.

use warpsum_device::{
    Buffer, Grid, Kernel, Library, Plain, Result, Span, SpanMut, Stream, ensure_shape, plain,
};
use warpsum_field::{DeviceField, Ext};
use warpsum_rules::EncodedRule;

use crate::plan::{Plan, Task, Unit};

pub(crate) const WARP: usize = 32;
const WARPS_PER_BLOCK: usize = 4;
const FAST_SLOTS: usize = 6;
/// Rules that need very many slots run on fewer warps, to stay within this many values.
const MAX_SPILLED: usize = 1 << 24;

plain! {
    pub(crate) struct Code<'a, F: DeviceField> {
        rules: Span<'a, EncodedRule>,
        units: Span<'a, Unit>,
        scalars: Span<'a, F>,
    }
}

#[repr(C)]
pub(crate) struct Machine<'a, F: DeviceField> {
    spilled: SpanMut<'a, Ext<F>>,
    taken: SpanMut<'a, u64>,
    items: u64,
}

/// Jobs that run each of their units on each of their tiles. The interpreter takes all of its jobs
/// in one launch; a job with generated code has a launch of its own. The launches overlap.
pub(crate) struct Workload<J> {
    interpreted: Vec<J>,
    items: usize,
    slots: usize,
    generated: Vec<(J, &'static Library, usize)>,
}

/// One launch of a workload.
pub(crate) struct Launch<'a> {
    stream: &'a Stream,
    library: Option<&'static Library>,
    grid: Grid,
}

impl Launch<'_> {
    pub(crate) fn run<K: Kernel>(self, kernel: &K) -> Result<()> {
        self.stream.launch_from(self.library.unwrap_or(K::library()), kernel, self.grid)
    }
}

impl<J: Plain> Workload<J> {
    pub(crate) fn new() -> Self {
        Self { interpreted: Vec::new(), items: 0, slots: 0, generated: Vec::new() }
    }

    /// Adds a job for each plan. `job` is given its first item and its code.
    pub(crate) fn add<'a, F: DeviceField>(
        &mut self,
        (plans, task): (&'a [Plan], Task),
        scalars: Span<'a, F>,
        tiles: usize,
        job: impl Fn(u64, Code<'a, F>) -> J,
    ) {
        for plan in plans {
            let code = Code { rules: plan.rules.span(), units: plan.units(task), scalars };
            let items = code.units.len() * tiles;
            match plan.library {
                _ if items == 0 => {}
                Some(library) => self.generated.push((job(0, code), library, items)),
                None => {
                    self.interpreted.push(job(self.items as u64, code));
                    (self.items, self.slots) = (self.items + items, self.slots.max(plan.slots));
                }
            }
        }
    }

    /// Calls `launch` with each launch's machine and jobs.
    pub(crate) fn run<F: DeviceField>(
        mut self,
        stream: &Stream,
        mut launch: impl FnMut(Launch<'_>, Machine<'_, F>, Span<'_, J>) -> Result<()>,
    ) -> Result<()> {
        let first_generated = self.interpreted.len();
        self.interpreted.extend(self.generated.iter().map(|&(job, ..)| job));
        let jobs = stream.upload(&self.interpreted)?;

        // The interpreter's warps stay and take item after item, which bounds their spilled slots.
        let per_warp = self.slots.saturating_sub(FAST_SLOTS) * WARP;
        let affordable = (MAX_SPILLED / per_warp.max(1)).max(1);
        let resident = stream.device().info().resident_warps;
        let warps = self.items.min(resident).min(affordable).next_multiple_of(WARPS_PER_BLOCK);
        let mut spilled = (per_warp > 0).then(|| stream.alloc(warps * per_warp)).transpose()?;
        let mut taken = (self.items > warps).then(|| stream.zeros(1)).transpose()?;

        let launches = self.generated.len() + usize::from(self.items > 0);
        stream.side_by_side(launches, |index, stream| {
            let (library, range, items, warps) = match self.generated.get(index) {
                Some(&(_, library, items)) => {
                    let job = first_generated + index;
                    (Some(library), job..job + 1, items, items)
                }
                None => (None, 0..first_generated, self.items, warps),
            };
            ensure_shape!(items < 1 << 31, "{items} tiles of rules are too many for one launch");
            // Generated code has no slots, and a warp for each item, so it touches neither buffer.
            let machine = Machine {
                spilled: spilled.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
                taken: taken.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
                items: items as u64,
            };
            let grid = Grid::Warps(warps);
            launch(Launch { stream, library, grid }, machine, jobs.span().slice(range))
        })
    }
}
