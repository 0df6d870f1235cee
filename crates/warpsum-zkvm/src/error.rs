use std::{io, path::PathBuf};

/// The result of running, proving or verifying a guest.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a guest was not run, proved or verified.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read, or is past its size limit.
    #[error("cannot read {}: {cause}", path.display())]
    #[expect(missing_docs)]
    Read { path: PathBuf, cause: io::Error },
    /// A file could not be written. Whatever was at the path is still there.
    #[error("cannot write {}: {cause}", path.display())]
    #[expect(missing_docs)]
    Write { path: PathBuf, cause: io::Error },
    /// The program is not an ELF that this VM runs.
    #[error("the program is not an RV32IM ELF for OpenVM: {0}")]
    Program(String),
    /// The input is not in `cargo openvm`'s syntax.
    #[error("bad input: {0}")]
    Input(String),
    /// The guest ended with an exit code other than zero, which cannot be proved.
    #[error("the guest exited with code {0}, and only a run that exits with 0 can be proved")]
    Exit(u32),
    /// The guest did something that the VM does not allow.
    #[error("the guest trapped: {0}")]
    Trap(String),
    /// OpenVM could not set up the VM or make its traces.
    #[error("cannot run the VM: {0}")]
    Vm(String),
    /// The prover failed.
    #[error(transparent)]
    Prover(#[from] warpsum_openvm::Error),
    /// The file does not decode as a proof.
    #[error("{} is cut short, damaged or not a proof ({cause})", path.display())]
    #[expect(missing_docs)]
    ProofFile { path: PathBuf, cause: String },
    /// The proof does not verify.
    #[error("the proof is false: {0}")]
    FalseProof(String),
    /// The proof was made with another stacked height than the verifier's.
    #[error("the proof has a stacked height of 2^{proof}, and this verifier's key has 2^{key}")]
    #[expect(missing_docs)]
    OtherHeight { proof: usize, key: usize },
    /// The proof is sound, but of another program.
    #[error("the proof is of another program")]
    OtherProgram,
}
