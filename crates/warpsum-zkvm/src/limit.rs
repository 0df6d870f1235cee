//! Shares out a limit on a device's memory.

use warpsum_device::Device;

use crate::{Error, Result, Vm};

const GIB: usize = 1 << 30;
/// For a GPU's context, its kernels and the rounding of two pools. About half is taken on opening.
const RESERVE: usize = GIB;
/// Most of this is the fixed part of OpenVM's estimate, so under less it would cut at every chance.
const LEAST_SEGMENT: usize = GIB;
const LEAST_ON_GPU: usize = RESERVE + 2 * LEAST_SEGMENT;

/// The most device memory that one process may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimit {
    bytes: usize,
    on_gpu: bool,
}

impl MemoryLimit {
    /// No limit, for the host device.
    pub const NONE: Self = Self { bytes: usize::MAX, on_gpu: false };

    /// This much of a GPU.
    pub fn of_gpu(bytes: usize) -> Self {
        Self { bytes, on_gpu: true }
    }

    /// What is free on a device that has just been opened.
    pub fn free_on(device: &Device) -> warpsum_device::Result<Self> {
        Ok(device.free_memory()?.map_or(Self::NONE, |free| Self::of_gpu(free + RESERVE / 2)))
    }

    /// No more than `bytes`, if that is given.
    #[must_use]
    pub fn at_most(self, bytes: Option<usize>) -> Self {
        Self { bytes: bytes.unwrap_or(usize::MAX).min(self.bytes), ..self }
    }

    /// The budget of a device on which only Warpsum's own kernels run.
    pub fn budget(self) -> usize {
        self.bytes.saturating_sub(if self.on_gpu { RESERVE } else { 0 })
    }

    /// The budget for proving `vm`'s segments. On a GPU, OpenVM's generators keep a pool of their
    /// own, in which the next segment's traces wait.
    pub fn budget_for(self, vm: &Vm) -> usize {
        let generators = vm.segment_memory().min(self.budget() / 2);
        self.budget() - if self.on_gpu { generators } else { 0 }
    }

    /// The same VM, with segments that are short enough.
    pub fn fit(self, vm: Vm) -> Result<Vm> {
        if self.on_gpu && self.bytes < LEAST_ON_GPU {
            return Err(Error::Memory { needed: LEAST_ON_GPU, available: self.bytes });
        }
        // In coarse steps, so that a resumed run is cut as before though a little less is free.
        let share = if self.on_gpu { self.budget() / GIB * GIB / 2 } else { self.bytes };
        let bytes = vm.segment_memory().min(share.max(LEAST_SEGMENT));
        Ok(vm.with_segment_memory(bytes))
    }
}
