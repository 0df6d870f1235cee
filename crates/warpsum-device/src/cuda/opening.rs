//! Finds a GPU, and says what to do if it cannot be used.

use std::{env, ptr};

use cust::{
    CudaApiVersion,
    device::{Device, DeviceAttribute},
    error::CudaResult,
    sys,
};

use super::{
    driver::{self, Status, call},
    modules::Modules,
};
use crate::{DeviceChoice, DeviceInfo, Error, GpuInfo, Result};

/// The first driver with pools of memory.
const OLDEST_DRIVER: (u32, u32) = (11, 2);
/// Tests can have any GPU treated as the least from sm_80 on: this many, and slow FP64.
const FEWEST_MULTIPROCESSORS: usize = 8;

/// A GPU's primary context, which it shares with any other CUDA code in the process.
pub(super) struct Primary {
    device: sys::CUdevice,
    context: sys::CUcontext,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Primary {}
// SAFETY: as above.
unsafe impl Sync for Primary {}

impl Primary {
    /// Makes this GPU the calling thread's own. Every use of the driver starts here.
    pub(super) fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxSetCurrent(self.context)) }
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: the context was retained once.
        _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

pub(crate) fn count() -> Result<u32> {
    driver::load()?;
    // SAFETY: takes no pointers.
    match unsafe { driver::cuInit(0) } {
        Status::NO_DEVICE => Ok(0),
        Status::STUB_LIBRARY => Err(Error::NoDriver("libcuda is the toolkit's stub".into())),
        Status::SYSTEM_DRIVER_MISMATCH => Err(Error::DriverMismatch),
        status => status.check("cuInit").and_then(|()| queried(Device::num_devices())),
    }
}

fn find(ordinal: u32) -> Result<Device> {
    match count()? {
        count if ordinal >= count => Err(Error::NoSuchGpu { ordinal, count }),
        _ => queried(Device::get_device(ordinal)),
    }
}

pub(crate) fn memory(ordinal: u32) -> Result<usize> {
    queried(find(ordinal)?.total_memory())
}

/// Binds a GPU that can run this build's kernels.
pub(super) fn open(ordinal: u32) -> Result<(Primary, DeviceInfo)> {
    let device = find(ordinal)?;
    let (info, GpuInfo { architecture, driver, .. }) = queried(describe(device, ordinal))?;
    if driver < OLDEST_DRIVER {
        return Err(Error::OldDriver(driver.0, driver.1));
    }
    let (device, mut context) = (device.as_raw(), ptr::null_mut());
    // SAFETY: the pointer is to a local.
    match unsafe { driver::cuDevicePrimaryCtxRetain(&mut context, device) } {
        Status::DEVICE_UNAVAILABLE | Status::OUT_OF_MEMORY => return Err(Error::Busy(ordinal)),
        status => status.check("cuDevicePrimaryCtxRetain")?,
    }
    let primary = Primary { device, context };
    primary.bind()?;
    Modules::try_loading().map_err(|status| match status {
        Status::NO_BINARY_FOR_GPU => Error::NoKernels(architecture),
        Status::INVALID_IMAGE | Status::UNSUPPORTED_PTX_VERSION => {
            Error::OldDriver(driver.0, driver.1)
        }
        Status::OUT_OF_MEMORY => Error::Busy(ordinal),
        other => other.error("cuModuleLoadData"),
    })?;
    Ok((primary, info))
}

fn queried<T>(result: CudaResult<T>) -> Result<T> {
    result.map_err(|error| Error::Driver { call: "opening the GPU", reason: error.to_string() })
}

fn describe(device: Device, ordinal: u32) -> CudaResult<(DeviceInfo, GpuInfo)> {
    let attribute = |attribute| device.get_attribute(attribute).map(|value| value as u32);
    let driver = CudaApiVersion::get()?;
    let is_least = env::var_os("WARPSUM_TEST_LEAST_GPU").is_some();
    let multiprocessors = attribute(DeviceAttribute::MultiprocessorCount)?;
    let gpu = GpuInfo {
        memory: device.total_memory()?,
        architecture: 10 * attribute(DeviceAttribute::ComputeCapabilityMajor)?
            + attribute(DeviceAttribute::ComputeCapabilityMinor)?,
        fast_fp64: !is_least && attribute(DeviceAttribute::SingleToDoublePrecisionPerfRatio)? <= 2,
        driver: (driver.major() as u32, driver.minor() as u32),
    };
    let info = DeviceInfo {
        choice: DeviceChoice::Cuda(ordinal),
        name: device.name()?,
        resident_warps: 32
            * if is_least { FEWEST_MULTIPROCESSORS } else { multiprocessors as usize },
        gpu: Some(gpu.clone()),
    };
    Ok((info, gpu))
}
