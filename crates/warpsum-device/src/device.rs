use std::{
    fmt,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    Compilation, CompileJob, DeviceChoice, Error, Result, Stream, backend::Backend, host::Host,
};

/// A GPU or the host, with a memory pool of its own. Clones share the pool.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    backend: Box<dyn Backend>,
    info: DeviceInfo,
    in_use: AtomicUsize,
    peak: AtomicUsize,
    budget: AtomicUsize,
    compilation: Mutex<Compilation>,
}

/// What a device is.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// The choice that opens this device.
    pub choice: DeviceChoice,
    /// The model of a GPU, or the host's number of cores.
    pub name: String,
    /// How many warps it takes to keep the device busy.
    pub resident_warps: usize,
    /// `None` for the host.
    pub gpu: Option<GpuInfo>,
}

/// What only a GPU has.
#[derive(Clone, Debug)]
pub struct GpuInfo {
    /// Its memory, in bytes.
    pub memory: usize,
    /// Its compute capability: 90 stands for sm_90.
    pub architecture: u32,
    /// Whether FP64 runs at half the rate of FP32, as on data-centre cards.
    pub fast_fp64: bool,
    /// The newest CUDA version that the driver supports, as major and minor.
    pub driver: (u32, u32),
}

/// The bytes held by a device's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryUsage {
    /// Now.
    pub in_use: usize,
    /// At most, since the device opened or [`Device::reset_peak`].
    pub peak: usize,
}

impl Device {
    /// Opens a device with an empty pool and no budget.
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        let (backend, info) = match choice {
            DeviceChoice::Host => Host::open(),
            DeviceChoice::Cuda(ordinal) => open_gpu(ordinal)?,
            DeviceChoice::Auto => match open_gpu(0) {
                Err(Error::CudaNotBuilt) if crate::has_nvidia_driver() => {
                    tracing::warn!("this machine's NVIDIA GPU stays idle: {}", Error::CudaNotBuilt);
                    Host::open()
                }
                Err(Error::CudaNotBuilt) => Host::open(),
                Err(absent @ (Error::NoDriver(_) | Error::NoSuchGpu { .. })) => {
                    tracing::warn!("using the host device: {absent}");
                    Host::open()
                }
                opened => opened?,
            },
        };
        let [in_use, peak, budget] = [0, 0, usize::MAX].map(AtomicUsize::new);
        let compilation = Mutex::new(Compilation::from_env()?);
        Ok(Self(Arc::new(Inner { backend, info, in_use, peak, budget, compilation })))
    }

    /// A new queue of work, which runs beside the device's other streams.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream::new(self.clone(), self.0.backend.queue()?))
    }

    /// What this device is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// From now on an allocation fails if the device's buffers would hold more than `bytes`.
    pub fn set_budget(&self, bytes: usize) {
        self.0.budget.store(bytes, Relaxed);
    }

    /// The bytes held by this device's buffers.
    pub fn memory_usage(&self) -> MemoryUsage {
        MemoryUsage { in_use: self.0.in_use.load(Relaxed), peak: self.0.peak.load(Relaxed) }
    }

    /// Starts the peak again from what is in use now.
    pub fn reset_peak(&self) {
        self.0.peak.store(self.0.in_use.load(Relaxed), Relaxed);
    }

    /// Returns to the system the memory that the pool keeps for reuse.
    pub fn trim(&self) -> Result<()> {
        self.0.backend.trim()
    }

    /// When generated kernels are compiled. At first, what `WARPSUM_COMPILE` says.
    pub fn compilation(&self) -> Compilation {
        *self.0.compilation.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes when generated kernels are compiled.
    pub fn set_compilation(&self, compilation: Compilation) {
        *self.0.compilation.lock().unwrap_or_else(PoisonError::into_inner) = compilation;
    }

    /// What compiles generated kernels for this device.
    pub fn compiler(&self) -> Result<String> {
        self.0
            .backend
            .compiler()
            .identity()
            .map(|identity| identity.lines().next().unwrap_or_default().to_owned())
    }

    /// On a background thread, calls `generate` and compiles the source that it returns, if any.
    /// The other half of its result is handed back with the library.
    pub fn compile<T: Send + 'static>(
        &self,
        generate: impl FnOnce() -> Option<(String, T)> + Send + 'static,
    ) -> CompileJob<T> {
        CompileJob::start(self.0.backend.compiler(), generate)
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    /// Counts `bytes` against the budget if `allocate` then finds them.
    pub(crate) fn reserve<T>(
        &self,
        bytes: usize,
        allocate: impl FnOnce() -> Result<Option<T>>,
    ) -> Result<T> {
        let budget = self.0.budget.load(Relaxed);
        let limit = self.info().gpu.as_ref().map_or(budget, |gpu| budget.min(gpu.memory));
        let full = |in_use| Error::OutOfMemory { requested: bytes, in_use, limit };
        let grow = |in_use: usize| in_use.checked_add(bytes).filter(|&total| total <= limit);
        let before = self.0.in_use.fetch_update(Relaxed, Relaxed, grow).map_err(full)?;
        let allocation = allocate().and_then(|found| found.ok_or_else(|| full(before)));
        match allocation {
            Ok(_) => _ = self.0.peak.fetch_max(before + bytes, Relaxed),
            Err(_) => self.release(bytes),
        }
        allocation
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.0.in_use.fetch_sub(bytes, Relaxed);
    }
}

#[cfg(feature = "cuda")]
use crate::cuda::open as open_gpu;

#[cfg(not(feature = "cuda"))]
fn open_gpu(_ordinal: u32) -> Result<(Box<dyn Backend>, DeviceInfo)> {
    Err(Error::CudaNotBuilt)
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.info().choice, self.info().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
