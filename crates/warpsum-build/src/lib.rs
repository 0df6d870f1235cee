//! Compiles Warpsum's kernels: with the C++ compiler for the host device, and with nvcc for GPUs.
//!
//! Each folder of `cuda/` is a library whose `kernels.cu` lists its kernels. The build script of
//! the crate that launches them calls [`build_library`], and the crate embeds the result with
//! `warpsum_device::library!`.

mod architectures;
mod flatten;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

pub use architectures::{Architecture, architectures};

/// The libraries under `cuda/`, lowest layer first.
pub const LIBRARIES: [&str; 7] = ["device", "field", "hash", "zerocheck", "pcs", "zkml", "cnf"];

/// Why kernels could not be built.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `WARPSUM_CUDA_ARCH` holds something that is no supported compute capability.
    #[error(
        "{0:?} is no GPU architecture from sm_80 on; WARPSUM_CUDA_ARCH takes a list like 89,90"
    )]
    Architecture(String),
    /// nvcc did not start.
    #[error("cannot run nvcc ({0}); put the CUDA toolkit's bin folder on PATH, or set NVCC")]
    NoNvcc(io::Error),
    /// nvcc ran and failed.
    #[error("nvcc failed:\n{0}")]
    Nvcc(String),
    /// The C++ compiler is missing or failed.
    #[error(transparent)]
    Compiler(#[from] cc::Error),
    /// A result could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The whole build script of a crate that launches the kernels of `cuda/<library>/`.
///
/// GPU code is built exactly when `warpsum-device` has its `cuda` feature, so no two crates of one
/// program can disagree about it.
pub fn build_library(library: &str) {
    if let Err(error) = try_build_library(library) {
        eprintln!("cannot build the {library} kernels: {error}");
        std::process::exit(1);
    }
}

/// In a build script: writes `cuda/<header>` and all that it includes as one file of the same name
/// in `OUT_DIR`, for source that is compiled at run time.
pub fn bundle_header(header: &str) {
    let out = out_dir().join(Path::new(header).file_name().unwrap_or_default());
    if let Err(error) = flatten::flatten(&sources(), header).and_then(|text| fs::write(out, text)) {
        eprintln!("cannot bundle {header}: {error}");
        std::process::exit(1);
    }
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").unwrap_or_default().into()
}

fn try_build_library(library: &str) -> Result<(), Error> {
    // A library includes only those below it.
    let layers = LIBRARIES.iter().position(|&name| name == library).map_or(0, |index| index + 1);
    for layer in &LIBRARIES[..layers] {
        println!("cargo::rerun-if-changed={}", sources().join(layer).display());
    }
    println!("cargo::rerun-if-env-changed=WARPSUM_CUDA_ARCH");

    common_settings()
        .cpp(true)
        .cpp_link_stdlib(None)
        .flags(["-x", "c++", "-std=c++20", "-fno-exceptions", "-fno-rtti"])
        .flags(["-fno-threadsafe-statics", "-fno-strict-aliasing", "-ffp-contract=off"])
        .define("WARPSUM_LIBRARY", format!("warpsum_{library}_kernels").as_str())
        .file(sources().join(library).join("kernels.cu"))
        .try_compile(&format!("warpsum_{library}_kernels"))?;

    let fatbin = out_dir().join("kernels.fatbin");
    let switches = ["CARGO_FEATURE_CUDA", "DEP_WARPSUM_DEVICE_CUDA"];
    if switches.iter().any(|name| env::var_os(name).is_some()) {
        // Cargo hands this to the build scripts of the crates that depend on `warpsum-device`.
        println!("cargo::metadata=cuda=1");
        compile_fatbin(&mut common_settings(), library, &architectures()?, &fatbin)?;
    } else {
        fs::write(fatbin, [])?;
    }
    Ok(())
}

/// Compiles one library for GPUs outside a build script, and returns ptxas's resource report.
pub fn compile_for_gpus(
    library: &str,
    architectures: &[Architecture],
    fatbin: &Path,
) -> Result<String, Error> {
    let target = env!("WARPSUM_BUILD_TARGET");
    let mut build = common_settings();
    build.target(target).host(target).cargo_metadata(false).flag("--resource-usage");
    compile_fatbin(&mut build, library, architectures, fatbin)
}

fn compile_fatbin(
    build: &mut cc::Build,
    library: &str,
    architectures: &[Architecture],
    fatbin: &Path,
) -> Result<String, Error> {
    let mut nvcc: Command = build.cuda(true).warnings(false).try_get_compiler()?.to_command();
    nvcc.args(["--fatbin", "-std=c++20", "-lineinfo", "--expt-relaxed-constexpr", "--threads=0"]);
    for Architecture(sm) in architectures {
        nvcc.arg(format!("-gencode=arch=compute_{sm},code=sm_{sm}"));
    }
    // With PTX, the driver can compile for cards newer than any listed.
    if let Some(Architecture(newest)) = architectures.iter().max() {
        nvcc.arg(format!("-gencode=arch=compute_{newest},code=compute_{newest}"));
    }
    nvcc.arg(sources().join(library).join("kernels.cu")).arg("-o").arg(fatbin);
    let output = nvcc.output().map_err(Error::NoNvcc)?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(messages) } else { Err(Error::Nvcc(messages)) }
}

fn common_settings() -> cc::Build {
    let mut build = cc::Build::new();
    // With debug information `cc` passes -G, which turns off nvcc's optimiser.
    build.opt_level(2).debug(false).include(sources());
    build
}

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cuda")
}
