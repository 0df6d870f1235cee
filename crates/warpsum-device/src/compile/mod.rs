//! Compiles generated kernels in the background, once for each process and once for each machine.

mod nvrtc;

use std::{
    collections::HashMap,
    env,
    sync::{
        Arc, LazyLock, OnceLock,
        mpsc::{self, Receiver, TryRecvError},
    },
};

use parking_lot::{Condvar, Mutex};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

#[cfg(feature = "cuda")]
pub(crate) use self::nvrtc::Nvrtc;
pub use self::nvrtc::compile_cubin;
use crate::{Cache, CacheKey, Error, Library, Result, backend::Compiler};

/// When generated kernels are compiled. `WARPSUM_COMPILE` takes the names in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compilation {
    /// On a GPU, where they would pay, while the general kernels serve. No proof waits.
    #[default]
    Background,
    /// On any device and at any size, before they are needed, and a failure is an error. For tests.
    Eager,
    /// Never.
    Off,
}

impl Compilation {
    pub(crate) fn from_env() -> Result<Self> {
        match env::var_os("WARPSUM_COMPILE")
            .as_deref()
            .map(|name| name.to_string_lossy())
            .as_deref()
        {
            None | Some("background") => Ok(Self::Background),
            Some("eager") => Ok(Self::Eager),
            Some("off") => Ok(Self::Off),
            Some(other) => Err(Error::UnknownCompilation(other.to_owned())),
        }
    }
}

/// A library for each source.
type Outcome<T> = Result<Vec<(&'static Library, T)>>;

/// A compilation that is under way. Dropping it does not stop it, so its result still reaches the cache.
pub struct CompileJob<T>(Receiver<Outcome<T>>);

/// NVRTC recurses deeply on long functions.
const STACK_BYTES: usize = 64 << 20;

static WORKERS: LazyLock<Result<ThreadPool>> = LazyLock::new(|| {
    let workers =
        ThreadPoolBuilder::new().thread_name(|_| "warpsum-compile".into()).stack_size(STACK_BYTES);
    // SAFETY: takes no pointers. On Linux it lowers the priority of the calling thread alone.
    let behind_proofs = |_| _ = cfg!(target_os = "linux").then(|| unsafe { libc::nice(10) });
    workers
        .start_handler(behind_proofs)
        .build()
        .map_err(|error| Error::NoCompiler(error.to_string()))
});

static UNFINISHED: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// Waits until every compilation started so far has ended, as a benchmark must before it times.
pub fn wait_for_compilers() {
    UNFINISHED.1.wait_while(&mut UNFINISHED.0.lock(), |count| *count > 0);
}

/// Ends the process without waiting for the compilers to stop, which can take NVRTC a minute. No
/// destructor runs, and nothing is flushed.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: takes no pointers.
    unsafe { libc::_exit(status.into()) }
}

impl<T: Send + 'static> CompileJob<T> {
    pub(crate) fn start(
        compiler: Box<dyn Compiler>,
        generate: impl FnOnce() -> Vec<(String, T)> + Send + 'static,
    ) -> Self {
        let (sender, receiver) = mpsc::channel();
        let count = || UNFINISHED.0.lock();
        match &*WORKERS {
            Err(error) => _ = sender.send(Err(error.clone())),
            Ok(workers) => {
                *count() += 1;
                workers.spawn_fifo(move || {
                    let compile = |identity: String| {
                        let one = |(source, rest): (String, T)| {
                            let key = CacheKey::new(&identity, &source);
                            Ok((library(&*compiler, key, &source)?, rest))
                        };
                        generate().into_par_iter().map(one).collect()
                    };
                    _ = sender.send(compiler.identity().and_then(compile));
                    *count() -= 1;
                    UNFINISHED.1.notify_all();
                });
            }
        }
        Self(receiver)
    }

    /// The result, once. Without `wait`, `None` until it is there.
    pub fn finish(&self, wait: bool) -> Option<Outcome<T>> {
        match if wait { self.0.recv().map_err(TryRecvError::from) } else { self.0.try_recv() } {
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Ok(Vec::new())),
            Ok(outcome) => Some(outcome),
        }
    }
}

/// Libraries stay for the life of the process, one for each distinct source.
fn library(compiler: &dyn Compiler, key: CacheKey, source: &str) -> Result<&'static Library> {
    type Slot = Arc<OnceLock<Result<&'static Library>>>;
    static LIBRARIES: LazyLock<Mutex<HashMap<CacheKey, Slot>>> = LazyLock::new(Mutex::default);

    let slot = LIBRARIES.lock().entry(key).or_default().clone();
    let build = || {
        // An exit waits for the compiler, so it may as well wait for the result to be kept.
        let _until_kept = nvrtc::delay_exit();
        let image = Cache::of_user().get_or_insert(key, || compiler.compile(source))?;
        Ok(&*Box::leak(Box::new(compiler.load(image)?)))
    };
    slot.get_or_init(build).clone()
}
