use bytesize::ByteSize;

/// The result of an operation on a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a device failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An allocation passed the budget or the device's memory. The device is still usable.
    #[error(
        "out of device memory: {} more is needed with {} in use, of at most {}",
        ByteSize(*requested as u64), ByteSize(*in_use as u64), ByteSize(*limit as u64)
    )]
    OutOfMemory {
        /// The size of the allocation that failed.
        requested: usize,
        /// What this device's buffers held.
        in_use: usize,
        /// The budget, or the device's memory if that is smaller.
        limit: usize,
    },
    /// Text that names no device.
    #[error("{0:?} is not a device; use auto, host, cuda or cuda:N")]
    UnknownDevice(String),
    /// A GPU was asked of a build without the `cuda` feature.
    #[error("this build has no GPU support; build it again with `--features cuda`")]
    CudaNotBuilt,
    /// The NVIDIA driver's library did not load.
    #[error("no NVIDIA driver is installed ({0}); install one, or choose the host device")]
    NoDriver(String),
    /// The driver cannot load kernels from the toolkit that built them. This is its CUDA version.
    #[error(
        "the NVIDIA driver supports only CUDA {0}.{1}, which is too old for this build; update the \
         driver, or build with a toolkit no newer than it"
    )]
    OldDriver(u32, u32),
    /// The driver's library and its kernel module are of two versions.
    #[error("the NVIDIA driver's library and its kernel module differ, as after an update; reboot")]
    DriverMismatch,
    /// This build has no kernels for the GPU, whose compute capability this is.
    #[error(
        "this build has no kernels for an sm_{0} GPU; {advice}",
        advice = match .0 {
            ..80 => "Warpsum needs sm_80 or later".to_owned(),
            sm => format!("build it again on this machine, or with WARPSUM_CUDA_ARCH={sm}"),
        }
    )]
    NoKernels(u32),
    /// Other processes hold the GPU with this number, or nearly all of its memory.
    #[error(
        "cuda:{0} is full or taken by another process; `nvidia-smi` lists those, so stop them or \
         choose another GPU"
    )]
    Busy(u32),
    /// The machine has no GPU with this number.
    #[error("there is no cuda:{ordinal}; the driver sees {count} GPUs")]
    NoSuchGpu {
        /// The number asked for.
        ordinal: u32,
        /// How many there are.
        count: u32,
    },
    /// The driver refused a call.
    #[error("{call} failed: {reason}")]
    Driver {
        /// What was asked of it.
        call: &'static str,
        /// The driver's own words.
        reason: String,
    },
    /// A buffer of one device was handed to another.
    #[error("a buffer on {owner} cannot be used on another device")]
    ForeignBuffer {
        /// Where the buffer lives.
        owner: String,
    },
    /// A stream was asked to write to a buffer that another stream made.
    #[error("a buffer can be written only on the stream that made it")]
    ForeignWrite,
    /// A kernel is missing, or Rust and CUDA disagree about it.
    #[error("kernel {name} {problem}")]
    Kernel {
        /// Its exported name.
        name: String,
        /// What is wrong.
        problem: String,
    },
    /// `WARPSUM_COMPILE` names no mode.
    #[error("{0:?} is not a mode of compilation; use background, eager or off")]
    UnknownCompilation(String),
    /// There is no compiler for generated kernels on this machine.
    #[error("cannot compile kernels at run time: {0}")]
    NoCompiler(String),
    /// The compiler refused a generated kernel.
    #[error("a generated kernel did not compile: {0}")]
    Compile(String),
    /// Arguments of a size or shape that the operation does not take.
    #[error("{0}")]
    Shape(String),
}

impl Error {
    /// If memory ran out: the most that the device's buffers could have held. That is less than the
    /// budget if the driver ran out first.
    pub fn room(&self) -> Option<usize> {
        let &Self::OutOfMemory { requested, in_use, limit } = self else { return None };
        Some(if in_use.saturating_add(requested) > limit { limit } else { in_use })
    }
}

/// Returns [`Error::Shape`] with the formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure_shape {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Shape(format!($($message)+)).into());
        }
    };
}
