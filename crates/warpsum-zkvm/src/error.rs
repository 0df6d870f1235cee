use std::path::PathBuf;

use bytesize::ByteSize;

/// The result of running, proving or verifying a guest.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a guest was not run, proved or verified.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] warpsum_files::Error),
    /// The program is not one that OpenVM runs.
    #[error("the program is not an RV32IM ELF or a .vmexe for OpenVM 2.0: {0}")]
    Program(String),
    /// The configuration does not describe a VM that can be proved.
    #[error("bad VM configuration: {0}")]
    Config(String),
    /// The guest uses extensions, moduli or curves that the VM lacks. These are their sections.
    #[error(
        "the guest needs more than the VM has; add [app_vm_config.{}] to its openvm.toml, with \
         every modulus and curve that the guest was built with",
        .0.join("], [app_vm_config.")
    )]
    Extensions(Vec<&'static str>),
    /// The program, or a table that an extension needs, has more rows than the stacked height.
    #[error(
        "{air} has 2^{needed} rows, so the log of the stacked height must be at least {needed}"
    )]
    TooTall {
        /// Its name.
        air: String,
        /// The log of its rows.
        needed: usize,
    },
    /// The file is not a proving key that this version of OpenVM makes.
    #[error(
        "{} is not an app.pk of OpenVM 2.0; make it again with `cargo openvm keygen` 2.0.2, \
         or use the guest's openvm.toml instead",
        path.display()
    )]
    KeyVersion {
        /// The file.
        path: PathBuf,
    },
    /// The input is not in `cargo openvm`'s syntax.
    #[error("bad input: {0}")]
    Input(String),
    /// The guest ended with an exit code other than zero, which cannot be proved.
    #[error("the guest exited with code {0}, and only a run that exits with 0 can be proved")]
    Exit(u32),
    /// The guest did something that the VM does not allow.
    #[error("the guest trapped: {0}")]
    Trap(String),
    /// OpenVM could not set up the VM.
    #[error("cannot run the VM: {0}")]
    Vm(String),
    /// OpenVM's generators failed, as when the GPU is full.
    #[error("cannot make the traces: {0}")]
    Traces(String),
    /// A proof does not fit the device's memory, however it is made.
    #[error(
        "out of device memory: proving needs {} and has {}",
        ByteSize(*needed as u64), ByteSize(*available as u64)
    )]
    Memory {
        /// The fewest bytes that would do.
        needed: usize,
        /// The bytes that it could have.
        available: usize,
    },
    /// Another process is proving the same run into the same folder.
    #[error("another process is proving this run in {}", folder.display())]
    Busy {
        /// The folder.
        folder: PathBuf,
    },
    /// A pool's workers cannot be started, or keep failing.
    #[error("{0}")]
    Workers(String),
    /// The prover failed.
    #[error(transparent)]
    Prover(#[from] warpsum_openvm::Error),
    /// The file does not decode as a proof.
    #[error("{} is cut short, damaged or not a proof ({cause})", path.display())]
    ProofFile {
        /// The file.
        path: PathBuf,
        /// What the decoder found.
        cause: String,
    },
    /// The proof does not verify.
    #[error("the proof is false: {0}")]
    FalseProof(String),
    /// The proof was made with another stacked height than the verifier's.
    #[error("the proof has a stacked height of 2^{proof}, and this verifier's key has 2^{key}")]
    OtherHeight {
        /// The log of the proof's.
        proof: usize,
        /// The log of the key's.
        key: usize,
    },
    /// The proof is sound, but of another program.
    #[error("the proof is of another program")]
    OtherProgram,
    /// The proof was made with other extensions or parameters than the verifier's.
    #[error("the proof is for another VM; verify it with the configuration or key that proved it")]
    OtherVm,
}

impl Error {
    /// Whether more device memory or smaller segments could have avoided this.
    pub fn may_be_for_lack_of_memory(&self) -> bool {
        match self {
            Self::Memory { .. } | Self::Traces(_) => true,
            // OpenVM unwraps its own errors and ours, which leaves only their names.
            Self::Vm(panic) => panic.contains("OutOfMemory"),
            other => other.room().is_some(),
        }
    }

    pub(crate) fn room(&self) -> Option<usize> {
        let Self::Prover(error) = self else { return None };
        error.of_device()?.room()
    }
}

impl From<warpsum_device::Error> for Error {
    fn from(error: warpsum_device::Error) -> Self {
        Self::Prover(error.into())
    }
}

pub(crate) fn vm_error(error: impl ToString) -> Error {
    Error::Vm(error.to_string())
}
