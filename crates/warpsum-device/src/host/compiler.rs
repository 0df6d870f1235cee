//! Builds generated source for the host, so that it can be tested without a GPU.

use std::{env, fmt::Display, fs, process::Command};

use crate::{Error, Library, Result, backend::Compiler, kernel::LastHostKernel};

const SYMBOL: &str = "warpsum_generated_kernels";
const FLAGS: [&str; 6] =
    ["-std=c++20", "-O1", "-fno-strict-aliasing", "-fno-exceptions", "-fPIC", "-shared"];

/// The C++ compiler that `CXX` names, else `c++`.
pub(super) struct Cxx;

fn command() -> Command {
    Command::new(env::var_os("CXX").unwrap_or("c++".into()))
}

fn failed(error: impl Display) -> Error {
    Error::Compile(error.to_string())
}

impl Compiler for Cxx {
    fn identity(&self) -> Result<String> {
        let version = command()
            .arg("--version")
            .output()
            .map_err(|e| Error::NoCompiler(format!("no C++ compiler: {e}")))?;
        Ok(format!("{} {} {FLAGS:?}", String::from_utf8_lossy(&version.stdout), env::consts::ARCH))
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().map_err(failed)?;
        let (input, output) = (folder.path().join("kernels.cpp"), folder.path().join("kernels.so"));
        fs::write(&input, source).map_err(failed)?;
        let run = command()
            .args(FLAGS)
            .arg(format!("-DWARPSUM_LIBRARY={SYMBOL}"))
            .arg(input)
            .arg("-o")
            .arg(&output)
            .output();
        match run.map_err(failed)? {
            run if run.status.success() => fs::read(output).map_err(failed),
            run => Err(failed(String::from_utf8_lossy(&run.stderr))),
        }
    }

    fn load(&self, image: Vec<u8>) -> Result<Library> {
        let file = tempfile::NamedTempFile::new().map_err(failed)?;
        fs::write(&file, image).map_err(failed)?;
        // SAFETY: `compile` built this against `host.cuh`, which defines the symbol. It is never unloaded.
        unsafe {
            let loaded =
                Box::leak(Box::new(libloading::Library::new(file.path()).map_err(failed)?));
            Ok(Library::new(
                &[],
                Some(*loaded.get::<LastHostKernel>(SYMBOL.as_bytes()).map_err(failed)?),
            ))
        }
    }
}
