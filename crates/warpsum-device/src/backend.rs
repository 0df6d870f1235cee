//! What a kind of device must provide. Everything above these traits is written once.

use std::{any::Any, ffi::c_void, time::Duration};

use crate::{Error, Library, Result, host::HostKernel};

/// An address in a device's memory. Kernels see it as a pointer.
pub(crate) type Address = u64;

pub(crate) trait Backend: Send + Sync {
    fn queue(&self) -> Result<Box<dyn Queue>>;
    /// As [`Stream::borrowed`](crate::Stream::borrowed).
    unsafe fn borrow_queue(
        &self,
        _handle: *mut c_void,
        _lender: Box<dyn Send + Sync>,
    ) -> Result<Box<dyn Queue>> {
        Err(Error::Shape("the host device cannot run on a CUDA stream".into()))
    }
    /// Returns unused pool memory to the system.
    fn trim(&self) -> Result<()> {
        Ok(())
    }
    /// Has the pool return what it holds past `bytes`, whenever a stream is waited for.
    fn keep_at_most(&self, _bytes: usize) {}
    fn free_memory(&self) -> Result<Option<usize>> {
        Ok(None)
    }
    fn compiler(&self) -> Box<dyn Compiler>;
}

/// Turns kernel source into a library for one kind of device.
pub(crate) trait Compiler: Send + Sync {
    /// Everything besides the source that the result depends on. The first line is for people.
    fn identity(&self) -> Result<String>;
    fn compile(&self, source: &str) -> Result<Vec<u8>>;
    /// `image` is what `compile` returned under the same identity.
    fn load(&self, image: Vec<u8>) -> Result<Library>;
}

/// An ordered queue of work. For every unsafe method, each address must lie in a live allocation
/// of this device with room for `bytes`, and host pointers must be valid until the method returns.
pub(crate) trait Queue: Send + Sync {
    /// At least 16-byte aligned; `None` if the device is full.
    fn allocate(&self, bytes: usize) -> Result<Option<Address>>;
    unsafe fn free(&self, address: Address, bytes: usize);
    unsafe fn fill(&self, to: Address, byte: u8, bytes: usize) -> Result<()>;
    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()>;
    unsafe fn upload(&self, to: Address, from: *const u8, bytes: usize) -> Result<()>;
    /// Waits for all earlier work.
    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()>;
    /// `arguments` must point to the struct that `kernel` takes.
    unsafe fn launch(
        &self,
        library: &'static Library,
        kernel: &'static HostKernel,
        arguments: *const u8,
        blocks: u32,
    ) -> Result<()>;
    fn cuda_handle(&self) -> Option<*mut c_void> {
        None
    }
    fn record(&self) -> Result<Box<dyn Marker>>;
    /// Holds later work back until `marker` is reached.
    fn wait(&self, marker: &dyn Marker) -> Result<()>;
    fn synchronize(&self) -> Result<()>;
}

/// A point in a queue.
pub(crate) trait Marker: Any + Send + Sync {
    fn synchronize(&self) -> Result<()>;
    /// `None` if `start` belongs to another kind of device.
    fn since(&self, start: &dyn Any) -> Option<Result<Duration>>;
}
