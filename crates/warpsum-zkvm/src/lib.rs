//! From an OpenVM guest program to its proof.
//!
//! OpenVM's executor runs the guest and its chips make the traces on the CPU. Each segment is then
//! proved by [`warpsum_openvm::WarpsumEngine`], and the result is OpenVM's own app proof.
//!
//! ```no_run
//! use warpsum_device::Stream;
//! use warpsum_zkvm::{DEFAULT_LOG_HEIGHT, Guest, Input, Prover, Vm, app_params};
//!
//! let vm = Vm::new(app_params(DEFAULT_LOG_HEIGHT)?)?;
//! let guest = Guest::builtin()?;
//! let prover = Prover::new(&Stream::global()?, &vm, &guest)?;
//! let proof = prover.prove(vm.execute(&guest, &Input::default())?, || ())?;
//! assert!(prover.verifier().verify(&proof)?.starts_with(b"3.14159"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod error;
mod files;
mod guest;
mod input;
mod panics;
mod phases;
mod prover;
mod verifier;
mod vm;

pub use error::{Error, Result};
pub use files::{check_writable, read_proof, write_proof, write_whole};
pub use guest::Guest;
pub use input::Input;
pub use phases::{PROVER_PHASES, PhaseTimer};
pub use prover::Prover;
pub use verifier::Verifier;
pub use vm::{DEFAULT_LOG_HEIGHT, Execution, LOG_HEIGHTS, Segment, Vm, app_params};

/// The proofs of a run's segments, and of its public values.
pub type Proof = openvm_circuit::arch::ContinuationVmProof<warpsum_openvm::Config>;

type F = openvm_stark_sdk::config::baby_bear_poseidon2::F;
