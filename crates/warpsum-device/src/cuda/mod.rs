//! NVIDIA GPUs, through the driver API.

mod driver;
mod event;
mod modules;
mod opening;
mod queue;
mod staging;

use std::{ffi::c_void, ptr, sync::Arc};

use cust::sys;
use parking_lot::Mutex;

pub(crate) use self::opening::{count, memory};
use self::{driver::call, modules::Modules, opening::Primary, queue::GpuQueue, staging::Staging};
use crate::{
    DeviceInfo, Result,
    backend::{Backend, Compiler, Queue},
    compile::Nvrtc,
};

struct Gpu {
    context: Arc<Primary>,
    architecture: u32,
    pool: sys::CUmemoryPool,
    modules: Modules,
    idle_staging: Mutex<Vec<Staging>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

pub(crate) fn open(ordinal: u32) -> Result<(Box<dyn Backend>, DeviceInfo)> {
    let (context, info) = opening::open(ordinal)?;
    let context = Arc::new(context);
    // Pinning memory takes longer than a small proof, so the first proof finds it done.
    let idle_staging = Mutex::new(vec![Staging::new(&context)?]);
    let pool = create_pool(ordinal)?;
    let architecture = info.gpu.as_ref().map_or(0, |gpu| gpu.architecture);
    let gpu =
        Arc::new(Gpu { context, architecture, pool, modules: Modules::default(), idle_staging });
    // Taking freed memory from the driver again is a hundred times slower than reusing it.
    gpu.keep_at_most(usize::MAX);
    Ok((Box::new(gpu), info))
}

fn create_pool(ordinal: u32) -> Result<sys::CUmemoryPool> {
    let properties = sys::CUmemPoolProps {
        allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
        location: sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: ordinal as i32,
        },
        win32SecurityAttributes: ptr::null_mut(),
        reserved: [0; 64],
    };
    let mut pool = ptr::null_mut();
    // SAFETY: the pointers are to locals.
    unsafe { call!(cuMemPoolCreate(&mut pool, &properties))? };
    Ok(pool)
}

impl Backend for Arc<Gpu> {
    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(GpuQueue::new(self.clone())?))
    }

    unsafe fn borrow_queue(
        &self,
        handle: *mut c_void,
        lender: Box<dyn Send + Sync>,
    ) -> Result<Box<dyn Queue>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { GpuQueue::borrowed(self.clone(), handle.cast(), lender) }))
    }

    fn compiler(&self) -> Box<dyn Compiler> {
        Box::new(Nvrtc { architecture: self.architecture })
    }

    fn keep_at_most(&self, mut bytes: usize) {
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD as u32;
        // SAFETY: the pool is live, and the threshold is a 64-bit attribute. This fails only on a
        // broken device, as the next call will.
        _ = unsafe {
            call!(cuMemPoolSetAttribute(self.pool, threshold, ptr::from_mut(&mut bytes).cast()))
        };
    }

    fn free_memory(&self) -> Result<Option<usize>> {
        self.context.bind()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total))? };
        Ok(Some(free))
    }

    fn trim(&self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: the pool is live. Frees take effect only once their streams have reached them.
        unsafe {
            call!(cuCtxSynchronize())?;
            call!(cuMemPoolTrimTo(self.pool, 0))
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: every queue has ended, so nothing uses the pool or the modules.
            unsafe {
                _ = call!(cuMemPoolDestroy(self.pool));
                self.modules.unload();
            }
        }
    }
}
