//! The host device: ordinary memory, and kernels spread over the cores as they are launched.

mod compiler;
mod scheduler;

use std::{
    alloc::{self, Layout},
    any::Any,
    ptr,
    time::{Duration, Instant},
};

pub(crate) use scheduler::HostKernel;

use crate::{
    DeviceChoice, DeviceInfo, Library, Result,
    backend::{Address, Backend, Compiler, Marker, Queue},
};

/// New memory holds this byte, so that a kernel which counts on zeros fails here as on a GPU.
const POISON: u8 = 0x5a;

pub(crate) struct Host;

impl Host {
    pub(crate) fn open() -> (Box<dyn Backend>, DeviceInfo) {
        let cores = rayon::current_num_threads();
        let name = format!("{cores} cores");
        let resident_warps = 8 * cores;
        (Box::new(Self), DeviceInfo { choice: DeviceChoice::Host, name, resident_warps, gpu: None })
    }
}

impl Backend for Host {
    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Self))
    }

    fn compiler(&self) -> Box<dyn Compiler> {
        Box::new(compiler::Cxx)
    }
}

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes, 16).ok()
}

/// # Safety
/// As `ptr::copy_nonoverlapping`, except that an empty copy may have any addresses.
unsafe fn copy_bytes(to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
    if bytes > 0 {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
    }
    Ok(())
}

impl Queue for Host {
    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        // SAFETY: buffers never ask for zero bytes.
        let memory =
            layout(bytes).map_or(ptr::null_mut(), |layout| unsafe { alloc::alloc(layout) });
        if memory.is_null() {
            return Ok(None);
        }
        // SAFETY: just allocated.
        unsafe { memory.write_bytes(POISON, bytes) };
        Ok(Some(memory as Address))
    }

    unsafe fn free(&self, address: Address, bytes: usize) {
        if let Some(layout) = layout(bytes) {
            // SAFETY: `allocate` returned this address for this layout.
            unsafe { alloc::dealloc(address as *mut u8, layout) };
        }
    }

    unsafe fn fill(&self, to: Address, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { (to as *mut u8).write_bytes(byte, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(to as *mut u8, from as *const u8, bytes) }
    }

    unsafe fn upload(&self, to: Address, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(to as *mut u8, from, bytes) }
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy_bytes(to, from as *const u8, bytes) }
    }

    unsafe fn launch(
        &self,
        _library: &'static Library,
        kernel: &'static HostKernel,
        arguments: *const u8,
        blocks: u32,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { kernel.run(arguments, blocks) }
    }

    fn record(&self) -> Result<Box<dyn Marker>> {
        Ok(Box::new(Instant::now()))
    }

    fn wait(&self, marker: &dyn Marker) -> Result<()> {
        marker.synchronize()
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

impl Marker for Instant {
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn since(&self, start: &dyn Any) -> Option<Result<Duration>> {
        start.downcast_ref().map(|&start| Ok(self.saturating_duration_since(start)))
    }
}
