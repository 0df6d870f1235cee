//! The CUDA driver's entry points, loaded on first use.
//!
//! `cust` links to libcuda by name, which would stop a program from starting on a machine with no
//! driver. Defining here every function that we or `cust` call makes the linker drop that
//! dependency. Each one jumps to the real driver, and returns its status as a plain integer,
//! because `cust`'s enum lacks the newer codes.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "these are the driver's signatures")]

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr,
    sync::LazyLock,
};

use cust::sys::{
    CUcontext, CUdevice, CUdeviceptr, CUevent, CUfunction, CUmemPoolProps, CUmemoryPool, CUmodule,
    CUstream,
};
use libloading::Library;

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
#[must_use]
#[repr(transparent)]
pub(super) struct Status(u32);

impl Status {
    const SUCCESS: Self = Self(0);
    pub(super) const OUT_OF_MEMORY: Self = Self(2);
    pub(super) const STUB_LIBRARY: Self = Self(34);
    pub(super) const DEVICE_UNAVAILABLE: Self = Self(46);
    pub(super) const NO_DEVICE: Self = Self(100);
    pub(super) const INVALID_IMAGE: Self = Self(200);
    pub(super) const NO_BINARY_FOR_GPU: Self = Self(209);
    pub(super) const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    const NOT_FOUND: Self = Self(500);
    pub(super) const SYSTEM_DRIVER_MISMATCH: Self = Self(803);

    pub(super) fn into_result(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }

    pub(super) fn check(self, call: &'static str) -> Result<()> {
        self.into_result().map_err(|status| status.error(call))
    }

    pub(super) fn error(self, call: &'static str) -> Error {
        let mut text = ptr::null();
        // SAFETY: on success the driver points `text` at a static string.
        let text = unsafe {
            (cuGetErrorString(self, &mut text) == Self::SUCCESS).then(|| CStr::from_ptr(text))
        };
        let text = text.unwrap_or(c"unknown error").to_string_lossy();
        Error::Driver { call, reason: format!("{text} (CUDA error {})", self.0) }
    }
}

/// Calls the driver and turns its status into a `Result` that names the call.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::$function($($argument),*).check(stringify!($function))
    };
}
pub(super) use call;

static DRIVER: LazyLock<Result<Library>> = LazyLock::new(|| {
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    unsafe { Library::new("libcuda.so.1") }.map_err(|error| Error::NoDriver(error.to_string()))
});

pub(super) fn load() -> Result<()> {
    DRIVER.as_ref().map(drop).map_err(Clone::clone)
}

macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        pub(super) unsafe extern "C" fn $name($($argument: $type),*) -> Status {
            type Entry = unsafe extern "C" fn($($type),*) -> Status;
            static ENTRY: LazyLock<Option<Entry>> = LazyLock::new(|| {
                // SAFETY: the signature is the one in cuda.h, and the library is never unloaded.
                let symbol = unsafe { DRIVER.as_ref().ok()?.get(stringify!($name).as_bytes()) };
                symbol.ok().as_deref().copied()
            });
            // SAFETY: the caller keeps the driver's contract.
            ENTRY.map_or(Status::NOT_FOUND, |entry| unsafe { entry($($argument),*) })
        }
    )*};
}

forward! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuGetErrorString(status: Status, text: *mut *const c_char);

    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_uint, device: CUdevice);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxSynchronize();

    fn cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    fn cuEventCreate(event: *mut CUevent, flags: c_uint);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    fn cuMemPoolDestroy(pool: CUmemoryPool);
    fn cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: c_uint, value: *mut c_void);
    fn cuMemPoolTrimTo(pool: CUmemoryPool, keep: usize);
    fn cuMemAllocFromPoolAsync(address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    fn cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    fn cuMemHostAlloc(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(memory: *mut c_void);
    fn cuMemsetD8Async(to: CUdeviceptr, byte: u8, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);

    fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuLaunchKernel(
        function: CUfunction,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
}
