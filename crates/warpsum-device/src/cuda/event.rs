use std::{any::Any, ptr, sync::Arc, time::Duration};

use cust::sys::{CUevent, CUstream};

use super::{Primary, driver::call};
use crate::{Result, backend::Marker};

pub(super) struct GpuEvent {
    context: Arc<Primary>,
    pub(super) raw: CUevent,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for GpuEvent {}
// SAFETY: as above.
unsafe impl Sync for GpuEvent {}

impl GpuEvent {
    /// An event that counts as reached until it is recorded.
    pub(super) fn new(context: &Arc<Primary>) -> Result<Self> {
        context.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuEventCreate(&mut raw, 0))? };
        Ok(Self { context: context.clone(), raw })
    }

    /// # Safety
    /// `stream` is a live stream of this event's GPU.
    pub(super) unsafe fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(cuEventRecord(self.raw, stream)) }
    }
}

impl Marker for GpuEvent {
    fn synchronize(&self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.raw)) }
    }

    fn since(&self, start: &dyn Any) -> Option<Result<Duration>> {
        let start: &Self = start.downcast_ref()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are live.
        let measured = unsafe { call!(cuEventElapsedTime(&mut milliseconds, start.raw, self.raw)) };
        Some(measured.map(|()| Duration::from_secs_f32(milliseconds.max(0.0) / 1e3)))
    }
}

impl Drop for GpuEvent {
    fn drop(&mut self) {
        // SAFETY: the driver keeps the event for any stream that still waits on it.
        _ = self.context.bind().and_then(|()| unsafe { call!(cuEventDestroy_v2(self.raw)) });
    }
}
