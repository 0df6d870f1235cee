//! A device that only counts memory: it holds nothing, runs nothing, and reads as zeros.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use crate::{
    Library, Result,
    backend::{Address, Backend, Compiler, Marker, Queue},
    host::{Host, HostKernel},
};

/// Above every real address, so that no two buffers are ever confused.
static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(1 << 62);

pub(crate) struct Rehearsal;

impl Backend for Rehearsal {
    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Self))
    }

    fn compiler(&self) -> Box<dyn Compiler> {
        Host.compiler()
    }
}

impl Queue for Rehearsal {
    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        let after =
            |address: Address| address.checked_add(bytes.checked_next_multiple_of(16)? as u64);
        Ok(NEXT_ADDRESS.fetch_update(Relaxed, Relaxed, after).ok())
    }

    unsafe fn free(&self, _: Address, _: usize) {}

    unsafe fn fill(&self, _: Address, _: u8, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn copy(&self, _: Address, _: Address, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn upload(&self, _: Address, _: *const u8, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn download(&self, to: *mut u8, _: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { to.write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn launch(&self, _: &Library, _: &HostKernel, _: *const u8, _: u32) -> Result<()> {
        Ok(())
    }

    fn record(&self) -> Result<Box<dyn Marker>> {
        Ok(Box::new(Instant::now()))
    }

    fn wait(&self, _: &dyn Marker) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
