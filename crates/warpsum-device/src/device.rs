use std::{
    fmt,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use parking_lot::Mutex;

use crate::{
    Compilation, CompileJob, DeviceChoice, Error, MemoryUsage, Result, Stream, backend::Backend,
    host::Host, memory::Account, rehearsal::Rehearsal,
};

/// A GPU or the host, with a memory pool of its own. Clones share the pool.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    backend: Box<dyn Backend>,
    info: DeviceInfo,
    account: Account,
    is_rehearsal: bool,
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

impl Device {
    /// Opens a device with an empty pool. Dropping its last stream and buffer returns the pool to the system.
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
        let account = Account::new(info.gpu.as_ref().map_or(usize::MAX, |gpu| gpu.memory));
        let compilation = Mutex::new(Compilation::from_env()?);
        Ok(Self(Arc::new(Inner { backend, info, account, is_rehearsal: false, compilation })))
    }

    /// The least budget under which `work` succeeds on this device, beside the buffers that it
    /// holds now. Nothing is allocated or run: `work` is called, perhaps many times, with a stream
    /// that only counts memory and whose buffers read as zeros. `shortfall` finds the device's
    /// error in one of `work`'s.
    pub fn least_budget<E: From<Error>>(
        &self,
        work: impl Fn(&Stream) -> Result<(), E>,
        shortfall: impl Fn(&E) -> Option<&Error>,
    ) -> Result<usize, E> {
        let rehearsal = Self(Arc::new(Inner {
            backend: Box::new(Rehearsal),
            info: self.info().clone(),
            account: Account::new(0),
            is_rehearsal: true,
            compilation: Mutex::new(Compilation::Off),
        }));
        let (held, stream) = (self.memory_usage().in_use, rehearsal.stream()?);
        while let Err(error) = work(&stream) {
            match shortfall(&error) {
                Some(&Error::OutOfMemory { requested, in_use, limit })
                    if in_use.saturating_add(requested) > limit =>
                {
                    rehearsal.set_budget(in_use.saturating_add(requested));
                }
                _ => return Err(error),
            }
        }
        Ok(held.saturating_add(rehearsal.budget()))
    }

    /// Whether this is the stand-in of [`least_budget`](Self::least_budget), whose buffers must
    /// not be kept.
    pub fn is_rehearsal(&self) -> bool {
        self.0.is_rehearsal
    }

    /// A new queue of work, which runs beside the device's other streams.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream::new(self.clone(), self.0.backend.queue()?))
    }

    /// What this device is.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// From now on an allocation fails if the device's buffers would hold more than `bytes`, once
    /// every [`Spare`](crate::Spare) is dropped. The pool keeps no more than that for reuse.
    pub fn set_budget(&self, bytes: usize) {
        let whole = self.info().gpu.as_ref().filter(|_| !self.is_rehearsal()).map(|gpu| gpu.memory);
        self.account().budget.store(bytes.min(whole.unwrap_or(bytes)), Relaxed);
        self.0.backend.keep_at_most(bytes);
    }

    /// The most that this device's buffers may hold. At first, all of a GPU's memory.
    pub fn budget(&self) -> usize {
        self.account().budget.load(Relaxed)
    }

    /// The bytes that the driver could still give to any process. `None` for the host.
    pub fn free_memory(&self) -> Result<Option<usize>> {
        self.0.backend.free_memory()
    }

    /// The bytes held by this device's buffers.
    pub fn memory_usage(&self) -> MemoryUsage {
        let Account { in_use, peak, .. } = self.account();
        MemoryUsage { in_use: in_use.load(Relaxed), peak: peak.load(Relaxed) }
    }

    /// Starts the peak again from what is in use now.
    pub fn reset_peak(&self) {
        self.account().peak.store(self.memory_usage().in_use, Relaxed);
    }

    /// Returns to the system the memory that the pool keeps for reuse.
    pub fn trim(&self) -> Result<()> {
        self.0.backend.trim()
    }

    /// When generated kernels are compiled. At first, what `WARPSUM_COMPILE` says.
    pub fn compilation(&self) -> Compilation {
        *self.0.compilation.lock()
    }

    /// Changes when generated kernels are compiled.
    pub fn set_compilation(&self, compilation: Compilation) {
        *self.0.compilation.lock() = compilation;
    }

    /// What compiles generated kernels for this device.
    pub fn compiler(&self) -> Result<String> {
        self.0
            .backend
            .compiler()
            .identity()
            .map(|identity| identity.lines().next().unwrap_or_default().to_owned())
    }

    /// In the background, calls `generate` and compiles the sources that it returns side by side.
    /// What comes with a source is handed back with its library.
    pub fn compile<T: Send + 'static>(
        &self,
        generate: impl FnOnce() -> Vec<(String, T)> + Send + 'static,
    ) -> CompileJob<T> {
        CompileJob::start(self.0.backend.compiler(), generate)
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(crate) fn account(&self) -> &Account {
        &self.0.account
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
