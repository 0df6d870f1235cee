//! NVIDIA GPUs, through the driver API.

mod driver;
mod event;
mod modules;
mod queue;
mod staging;

use std::{
    ffi::c_void,
    ptr,
    sync::{Arc, Mutex},
};

use cust::{
    CudaApiVersion,
    context::Context,
    device::{Device, DeviceAttribute},
    error::CudaResult,
    sys,
};

use self::{
    driver::{Status, call},
    modules::Modules,
    queue::GpuQueue,
    staging::Staging,
};
use crate::{
    DeviceChoice, DeviceInfo, Error, GpuInfo, Result,
    backend::{Backend, Compiler, Queue},
    compile::Nvrtc,
};

/// A GPU's primary context, which it shares with any other CUDA code in the process.
struct Primary(Context);

impl Primary {
    /// Makes this GPU the calling thread's own. Every use of the driver starts here.
    fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxSetCurrent(self.0.as_raw())) }
    }
}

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

pub(crate) fn count() -> Result<u32> {
    driver::load()?;
    // SAFETY: takes no pointers.
    match unsafe { driver::cuInit(0) } {
        Status::NO_DEVICE => Ok(0),
        status => status.check("cuInit").and_then(|()| queried(Device::num_devices())),
    }
}

pub(crate) fn open(ordinal: u32) -> Result<(Box<dyn Backend>, DeviceInfo)> {
    let count = count()?;
    if ordinal >= count {
        return Err(Error::NoSuchGpu { ordinal, count });
    }
    let device = queried(Device::get_device(ordinal))?;
    let info = queried(describe(device, ordinal))?;
    let context = Arc::new(Primary(queried(Context::new(device))?));
    context.bind()?;
    // Pinning memory takes longer than a small proof, so the first proof finds it done.
    let idle_staging = Mutex::new(vec![Staging::new(&context)?]);
    let pool = create_pool(ordinal)?;
    let architecture = info.gpu.as_ref().map_or(0, |gpu| gpu.architecture);
    let gpu = Gpu { context, architecture, pool, modules: Modules::default(), idle_staging };
    Ok((Box::new(Arc::new(gpu)), info))
}

fn queried<T>(result: CudaResult<T>) -> Result<T> {
    result.map_err(|error| Error::Driver { call: "opening the GPU", reason: error.to_string() })
}

fn describe(device: Device, ordinal: u32) -> CudaResult<DeviceInfo> {
    let attribute = |attribute| device.get_attribute(attribute).map(|value| value as u32);
    let driver = CudaApiVersion::get()?;
    Ok(DeviceInfo {
        choice: DeviceChoice::Cuda(ordinal),
        name: device.name()?,
        resident_warps: 32 * attribute(DeviceAttribute::MultiprocessorCount)? as usize,
        gpu: Some(GpuInfo {
            memory: device.total_memory()?,
            architecture: 10 * attribute(DeviceAttribute::ComputeCapabilityMajor)?
                + attribute(DeviceAttribute::ComputeCapabilityMinor)?,
            fast_fp64: attribute(DeviceAttribute::SingleToDoublePrecisionPerfRatio)? <= 2,
            driver: (driver.major() as u32, driver.minor() as u32),
        }),
    })
}

/// A pool that keeps freed memory: taking it from the driver again is a hundred times slower.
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
    let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD as u32;
    let (mut pool, mut keep) = (ptr::null_mut(), u64::MAX);
    // SAFETY: the pointers are to locals, and the threshold is a 64-bit attribute.
    unsafe {
        call!(cuMemPoolCreate(&mut pool, &properties))?;
        call!(cuMemPoolSetAttribute(pool, threshold, ptr::from_mut(&mut keep).cast()))?;
    }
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
