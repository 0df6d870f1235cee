//! NVIDIA's run-time compiler, loaded on first use. It needs no GPU.

use std::{
    env,
    ffi::{CStr, CString, c_char, c_int, c_void},
    path::PathBuf,
    ptr,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use parking_lot::{RwLock, RwLockReadGuard};

use crate::{Error, Library, Result, backend::Compiler};

type Program = *mut c_void;
type Text = *const c_char;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Read = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// The signatures are those of nvrtc.h. Each returns zero on success.
struct Api {
    version: (c_int, c_int),
    create:
        unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, *const Text) -> c_int,
    log: (Size, Read),
    cubin: (Size, Read),
}

static API: LazyLock<Result<Api>> = LazyLock::new(|| {
    let roots = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .chain(["/usr/local/cuda".into()]);
    let folders = [PathBuf::new()]
        .into_iter()
        .chain(roots.flat_map(|root| ["lib64", "lib"].map(|lib| PathBuf::from(&root).join(lib))));
    let mut paths = folders
        .flat_map(|folder| ["libnvrtc.so.13", "libnvrtc.so.12"].map(|name| folder.join(name)));
    // SAFETY: loading NVIDIA's library runs only its own initialisers.
    let library = paths.find_map(|path| unsafe { libloading::Library::new(path) }.ok());
    let library = library.ok_or_else(|| {
        Error::NoCompiler("libnvrtc is neither on the library path nor under CUDA_HOME".into())
    })?;
    let api = Api::new(Box::leak(Box::new(library)))
        .map_err(|error| Error::NoCompiler(error.to_string()))?;
    // For an exit from another thread: most of NVRTC's statics are then older than the handler.
    _ = api.compile("extern \"C\" __global__ void first(int *x) { *x *= 3; }", 80);
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(stop_compiling) };
    Ok(api)
});

static EXITING: AtomicBool = AtomicBool::new(false);
/// Held for reading while NVRTC loads or runs.
static COMPILING: RwLock<()> = RwLock::new(());

/// The process does not exit until this is dropped.
pub(super) fn delay_exit() -> RwLockReadGuard<'static, ()> {
    COMPILING.read_recursive()
}

/// A process that exits while NVRTC runs would destroy its statics under it. So this waits for the
/// compilations under way: cancelling one can corrupt the heap in NVRTC 13.0.
extern "C" fn stop_compiling() {
    EXITING.store(true, SeqCst);
    drop(COMPILING.write());
}

/// NVRTC makes some statics late, and their destructors then run before any handler of ours. Only
/// the destructors of the exiting thread's own variables come earlier still.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static STOP_WITH_MAIN_THREAD: extern "C" fn() = {
    struct Stop;
    impl Drop for Stop {
        fn drop(&mut self) {
            stop_compiling();
        }
    }
    extern "C" fn register() {
        thread_local!(static STOP: Stop = const { Stop });
        // SAFETY: neither takes arguments. A shared library may be loaded on any thread.
        if unsafe { libc::gettid() == libc::getpid() } {
            STOP.with(|_| ());
        }
    }
    register
};

impl Api {
    fn new(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
        let mut version = (0, 0);
        // SAFETY: each symbol has the type of its field, and the library is never unloaded.
        unsafe {
            library
                .get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>(b"nvrtcVersion")?(
                &mut version.0,
                &mut version.1,
            );
            Ok(Self {
                version,
                create: *library.get(b"nvrtcCreateProgram")?,
                destroy: *library.get(b"nvrtcDestroyProgram")?,
                compile: *library.get(b"nvrtcCompileProgram")?,
                log: (
                    *library.get(b"nvrtcGetProgramLogSize")?,
                    *library.get(b"nvrtcGetProgramLog")?,
                ),
                cubin: (*library.get(b"nvrtcGetCUBINSize")?, *library.get(b"nvrtcGetCUBIN")?),
            })
        }
    }

    fn options(&self, architecture: u32) -> Vec<String> {
        let mut options = vec![
            format!("--gpu-architecture=sm_{architecture}"),
            "--std=c++20".into(),
            "-default-device".into(),
        ];
        // One long function then holds up no other.
        options.extend((self.version >= (12, 4)).then(|| "--split-compile=4".into()));
        // We keep the results ourselves.
        options.extend((self.version >= (12, 9)).then(|| "--no-cache".into()));
        options
    }

    fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>> {
        let text =
            |text: &str| CString::new(text).map_err(|error| Error::Compile(error.to_string()));
        let options = self
            .options(architecture)
            .iter()
            .map(|option| text(option))
            .collect::<Result<Vec<_>>>()?;
        let (source, options) =
            (text(source)?, Vec::from_iter(options.iter().map(|option| option.as_ptr())));
        let mut program = ptr::null_mut();
        // SAFETY: the strings outlive the calls, each buffer has the size that NVRTC asked for, and
        // the program is destroyed last.
        unsafe {
            let (name, none) = (c"generated.cu".as_ptr(), ptr::null());
            if (self.create)(&mut program, source.as_ptr(), name, 0, none, none) != 0 {
                return Err(Error::Compile("NVRTC did not start".into()));
            }
            let compiled = (self.compile)(program, options.len() as c_int, options.as_ptr()) == 0;
            let ((size_of, read), mut size) = (if compiled { self.cubin } else { self.log }, 0);
            size_of(program, &mut size);
            let mut bytes = vec![0; size];
            read(program, bytes.as_mut_ptr());
            (self.destroy)(&mut program);
            let log = || {
                CStr::from_bytes_until_nul(&bytes)
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned()
            };
            if compiled { Ok(bytes) } else { Err(Error::Compile(log())) }
        }
    }
}

fn with_api<T>(work: impl FnOnce(&Api) -> Result<T>) -> Result<T> {
    let _in_use = delay_exit();
    if EXITING.load(SeqCst) {
        return Err(Error::NoCompiler("the process is exiting".into()));
    }
    work(API.as_ref().map_err(Clone::clone)?)
}

/// Compiles source with NVRTC, where 90 stands for sm_90. This needs no GPU, and keeps nothing.
pub fn compile_cubin(source: &str, architecture: u32) -> Result<Vec<u8>> {
    with_api(|api| api.compile(source, architecture))
}

#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub(crate) struct Nvrtc {
    pub(crate) architecture: u32,
}

impl Compiler for Nvrtc {
    fn identity(&self) -> Result<String> {
        with_api(|api| {
            let ((major, minor), options) = (api.version, api.options(self.architecture));
            Ok(format!("NVRTC {major}.{minor}\n{}", options.join(" ")))
        })
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        compile_cubin(source, self.architecture)
    }

    fn load(&self, image: Vec<u8>) -> Result<Library> {
        // SAFETY: the image was compiled against `gpu.cuh`, and has no host half to disagree with.
        Ok(unsafe { Library::new(image.leak(), None) })
    }
}
