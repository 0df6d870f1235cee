//! The host's side of `cuda/zerocheck/rules.cuh`, the machine that runs rules.

use std::ops::Range;

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, plain};
use warpsum_field::{DeviceField, Ext};
use warpsum_rules::{EncodedRule, Rule, Rules};

pub(crate) const WARP: usize = 32;
const WARPS_PER_BLOCK: usize = 4;
const FAST_SLOTS: usize = 6;
/// Rules that need very many slots run on fewer warps, to stay within this many values.
const MAX_SPILLED: usize = 1 << 24;

plain! {
    pub(crate) struct Unit {
        begin: u32,
        end: u32,
        point: u32,
        sum: u32,
    }

    pub(crate) struct Code<'a, F: DeviceField> {
        pub(crate) rules: Span<'a, EncodedRule>,
        pub(crate) units: Span<'a, Unit>,
        pub(crate) scalars: Span<'a, F>,
    }
}

impl Unit {
    pub(crate) fn new(block: &Range<usize>, point: usize, sum: usize) -> Self {
        Self {
            begin: block.start as u32,
            end: block.end as u32,
            point: point as u32,
            sum: sum as u32,
        }
    }

    pub(crate) fn point(&self) -> u32 {
        self.point
    }
}

/// The rules, and the spare one that the machine reads ahead.
pub(crate) fn upload_rules(stream: &Stream, rules: &Rules) -> Result<Buffer<EncodedRule>> {
    stream.upload(&Vec::from_iter(rules.rules.iter().map(Rule::encode).chain([[0; 4]])))
}

#[repr(C)]
pub(crate) struct Machine<'a, F: DeviceField> {
    spilled: SpanMut<'a, Ext<F>>,
    taken: SpanMut<'a, u64>,
    items: u64,
}

/// Counts the work items of one launch as its jobs are listed.
#[derive(Default)]
pub(crate) struct Workload {
    items: usize,
    slots: usize,
}

impl Workload {
    /// Adds a job that runs each unit on each tile, and returns its first item.
    pub(crate) fn add<F: DeviceField>(
        &mut self,
        code: &Code<'_, F>,
        rules: &Rules,
        tiles: usize,
    ) -> u64 {
        let start = self.items;
        self.items += code.units.len() * tiles;
        self.slots = self.slots.max(rules.slots);
        start as u64
    }

    /// Gives `launch` a machine and the grid to run it on.
    pub(crate) fn run<F: DeviceField>(
        self,
        stream: &Stream,
        launch: impl FnOnce(Machine<'_, F>, Grid) -> Result<()>,
    ) -> Result<()> {
        let items = self.items;
        ensure_shape!(items < 1 << 31, "{items} tiles of rules are too many for one launch");
        let per_warp = self.slots.saturating_sub(FAST_SLOTS) * WARP;
        let affordable = (MAX_SPILLED / per_warp.max(1)).max(1);
        let resident = stream.device().info().resident_warps;
        let warps = items.min(resident).min(affordable).next_multiple_of(WARPS_PER_BLOCK);

        let mut spilled = (per_warp > 0).then(|| stream.alloc(warps * per_warp)).transpose()?;
        let mut taken = (items > warps).then(|| stream.zeros(1)).transpose()?;
        let machine = Machine {
            spilled: spilled.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
            taken: taken.as_mut().map_or(SpanMut::EMPTY, Buffer::span_mut),
            items: items as u64,
        };
        launch(machine, Grid::Warps(warps))
    }
}
