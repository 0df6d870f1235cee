use std::{any::Any, ffi::c_void, ptr, sync::Arc};

use cust::{stream::StreamFlags, sys::CUstream};

use super::{
    Gpu,
    driver::{self, Status, call},
    event::GpuEvent,
    staging::Staging,
};
use crate::{
    Library, Result,
    backend::{Address, Backend, Marker, Queue},
    host::HostKernel,
};

/// Up to this size the driver sends an upload inside its command stream, with no wait.
const INLINE_UPLOAD_BYTES: usize = 64 << 10;

pub(super) struct GpuQueue {
    gpu: Arc<Gpu>,
    raw: CUstream,
    /// Another library's handle on the stream, if it is not ours.
    lender: Option<Box<dyn Send + Sync>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for GpuQueue {}
// SAFETY: as above.
unsafe impl Sync for GpuQueue {}

impl GpuQueue {
    pub(super) fn new(gpu: Arc<Gpu>) -> Result<Self> {
        gpu.context.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuStreamCreate(&mut raw, StreamFlags::NON_BLOCKING.bits()))? };
        Ok(Self { gpu, raw, lender: None })
    }

    /// # Safety
    /// `raw` is a stream of this GPU for as long as `lender` lives.
    pub(super) unsafe fn borrowed(
        gpu: Arc<Gpu>,
        raw: CUstream,
        lender: Box<dyn Send + Sync>,
    ) -> Self {
        Self { gpu, raw, lender: Some(lender) }
    }

    /// The stream, ready for a call from this thread.
    fn stream(&self) -> Result<CUstream> {
        self.gpu.context.bind().map(|()| self.raw)
    }

    /// No lock is held during a transfer, so transfers on several threads overlap.
    fn with_staging(&self, transfer: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
        let idle = || self.gpu.idle_staging.lock();
        let staging = idle().pop();
        let mut staging = staging.map_or_else(|| Staging::new(&self.gpu.context), Ok)?;
        let transferred = transfer(&mut staging);
        idle().push(staging);
        transferred
    }
}

impl Queue for GpuQueue {
    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        let (stream, mut address) = (self.stream()?, 0);
        // SAFETY: the pool and the stream are live.
        match unsafe { driver::cuMemAllocFromPoolAsync(&mut address, bytes, self.gpu.pool, stream) }
        {
            // The pool may have grown until the GPU was full.
            Status::OUT_OF_MEMORY => self.gpu.trim().map(|()| None),
            status => status.check("cuMemAllocFromPoolAsync").map(|()| Some(address)),
        }
    }

    unsafe fn free(&self, address: Address, _bytes: usize) {
        // SAFETY: the caller's promise. This fails only on a broken device, as the next call will.
        _ = self.stream().and_then(|stream| unsafe { call!(cuMemFreeAsync(address, stream)) });
    }

    unsafe fn fill(&self, to: Address, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemsetD8Async(to, byte, bytes, self.stream()?)) }
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpyDtoDAsync_v2(to, from, bytes, self.stream()?)) }
    }

    unsafe fn upload(&self, to: Address, from: *const u8, bytes: usize) -> Result<()> {
        let stream = self.stream()?;
        if bytes <= INLINE_UPLOAD_BYTES {
            // SAFETY: the caller's promise; the driver reads pageable memory before it returns.
            return unsafe { call!(cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, stream)) };
        }
        // SAFETY: the caller's promise.
        self.with_staging(|staging| unsafe { staging.upload(stream, to, from, bytes) })
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.with_staging(|staging| unsafe { staging.download(self.raw, to, from, bytes) })
    }

    unsafe fn launch(
        &self,
        library: &'static Library,
        kernel: &'static HostKernel,
        arguments: *const u8,
        blocks: u32,
    ) -> Result<()> {
        let stream = self.stream()?;
        let function = self.gpu.modules.function(library, kernel)?;
        let (threads, mut list) = (kernel.threads, [arguments.cast_mut().cast()]);
        let (list, extra) = (list.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller's promise; the driver copies the arguments before it returns.
        unsafe {
            call!(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, list, extra))
        }
    }

    fn cuda_handle(&self) -> Option<*mut c_void> {
        Some(self.raw.cast())
    }

    fn record(&self) -> Result<Box<dyn Marker>> {
        let event = GpuEvent::new(&self.gpu.context)?;
        // SAFETY: the stream is live and on the event's GPU.
        unsafe { event.record(self.raw)? };
        Ok(Box::new(event))
    }

    fn wait(&self, marker: &dyn Marker) -> Result<()> {
        match (marker as &dyn Any).downcast_ref::<GpuEvent>() {
            // SAFETY: the stream and the event are live.
            Some(event) => unsafe { call!(cuStreamWaitEvent(self.stream()?, event.raw, 0)) },
            None => marker.synchronize(),
        }
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.stream()?)) }
    }
}

impl Drop for GpuQueue {
    fn drop(&mut self) {
        // The GPU's modules may be unloaded next, so queued kernels must end first.
        _ = self.synchronize();
        if self.lender.is_none() {
            // SAFETY: the stream is live and not used again.
            _ = unsafe { call!(cuStreamDestroy_v2(self.raw)) };
        }
    }
}
