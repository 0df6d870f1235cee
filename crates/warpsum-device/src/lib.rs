//! Devices that run Warpsum's kernels: NVIDIA GPUs (the `cuda` feature) and the host's own cores.
//!
//! A [`Device`] owns a memory pool. A [`Stream`] is an ordered queue of work on it, and hands out
//! [`Buffer`]s. Kernels are structs of [`Span`]s, declared with [`kernel!`].
//!
//! ```
//! use warpsum_device::{Device, DeviceChoice};
//!
//! let stream = Device::open(DeviceChoice::Auto)?.stream()?;
//! let buffer = stream.upload(&[1u32, 2, 3])?;
//! assert_eq!(buffer.to_vec()?, [1, 2, 3]);
//! # Ok::<(), warpsum_device::Error>(())
//! ```

#![allow(unsafe_code, reason = "this crate is the device boundary")]

mod backend;
mod buffer;
mod cache;
mod choice;
mod compile;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod error;
mod home;
mod host;
mod kernel;
mod memory;
mod plain;
mod rehearsal;
mod self_test;
mod stream;
pub mod testing;

pub use buffer::{Buffer, Span, SpanMut};
pub use cache::{Cache, CacheKey, cache_folder};
pub use choice::DeviceChoice;
pub use compile::{Compilation, CompileJob, compile_cubin, exit_at_once, wait_for_compilers};
pub use device::{Device, DeviceInfo, GpuInfo};
pub use error::{Error, Result};
pub use kernel::{Grid, Kernel, Library};
pub use memory::{MemoryUsage, Spare};
pub use plain::Plain;
pub use stream::{Event, Stream};

library!(warpsum_device_kernels);

/// Whether this build can use NVIDIA GPUs.
pub const HAS_CUDA: bool = cfg!(feature = "cuda");

/// How many GPUs this build can use. Counting them opens none.
pub fn gpu_count() -> u32 {
    #[cfg(feature = "cuda")]
    return cuda::count().unwrap_or(0);
    #[cfg(not(feature = "cuda"))]
    0
}

/// The bytes of memory that a GPU has. Asking does not open it.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub fn gpu_memory(ordinal: u32) -> Result<usize> {
    #[cfg(feature = "cuda")]
    return cuda::memory(ordinal);
    #[cfg(not(feature = "cuda"))]
    Err(Error::CudaNotBuilt)
}

/// Whether this machine has an NVIDIA driver loaded, whatever this build can do with it.
pub fn has_nvidia_driver() -> bool {
    ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"]
        .iter()
        .any(|p| std::path::Path::new(p).exists())
}
