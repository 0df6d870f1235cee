//! From an OpenVM guest program to its proof.
//!
//! OpenVM's interpreters run the guest on several threads, and its chips make the traces: on the
//! GPU with the `gpu-traces` feature, otherwise on the CPU. [`warpsum_openvm::WarpsumEngine`] proves
//! each segment while the next ones are prepared. The results are OpenVM's own proofs.
//!
//! ```no_run
//! use warpsum_device::Stream;
//! use warpsum_zkvm::{Aggregator, DEFAULT_LOG_HEIGHT, Guest, Input, Prover, Vm, app_params};
//!
//! let (stream, guest) = (Stream::global()?, Guest::builtin()?);
//! let vm = Vm::new(app_params(DEFAULT_LOG_HEIGHT)?)?;
//! let prover = Prover::new(&stream, &vm, &guest)?;
//! let proof = prover.prove(&Input::default())?;
//! assert!(prover.verifier().verify(&proof)?.starts_with(b"3.14159"));
//!
//! let aggregator = Aggregator::new(&stream, &vm)?;
//! prover.verifier().verify_stark(&aggregator.key(), &aggregator.aggregate(&proof)?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Checkpoint`] proves a long run in flat memory and resumes it, and a [`Coordinator`] spreads one
//! over a [`Pool`] of workers. An application on `openvm-sdk` can instead keep its code and change one
//! type, as `examples/sdk.rs` shows.

mod aggregation;
mod checkpoint;
mod cluster;
mod config;
mod crew;
mod error;
mod executable;
mod execution;
mod extensions;
#[cfg(feature = "gpu-traces")]
mod gpu;
mod guest;
mod input;
mod limit;
mod memory;
mod panics;
mod phases;
mod pipeline;
mod proof_file;
mod prover;
mod stored;
mod traces;
mod verifier;
mod vm;

pub use aggregation::{AggregationKey, Aggregator};
pub use checkpoint::{Checkpoint, Progress};
pub use cluster::{Coordinator, Pool, serve};
pub use config::{
    DEFAULT_LOG_HEIGHT, LOG_HEIGHTS, VmConfig, app_params, default_config, read_config,
};
pub use error::{Error, Result};
#[cfg(feature = "gpu-traces")]
pub use gpu::{InPlaceBuilder, InPlaceDevice, InPlaceEngine, SparseSystem, WarpsumSdk};
pub use guest::Guest;
pub use input::Input;
pub use limit::MemoryLimit;
use openvm_circuit::system::memory::{CHUNK, merkle::public_values::UserPublicValuesProof};
use openvm_stark_sdk::config::baby_bear_poseidon2::{BabyBearPoseidon2CpuEngine, Digest, F};
pub use phases::{AGGREGATION_PHASES, PIPELINE_PHASES, PROVER_PHASES, PhaseTimer};
pub use pipeline::{ProvedSegment, Sink};
pub use proof_file::{ProofFile, write_baseline};
pub use prover::Prover;
pub use traces::Segment;
pub use verifier::{Verifier, memory_roots};
pub use vm::Vm;
use warpsum_openvm::Config;

/// An app proof: the proofs of a run's segments, and of its public values.
pub type Proof = openvm_circuit::arch::ContinuationVmProof<Config>;
/// The proof of a segment, or of a node of the aggregation tree.
pub type SegmentProof = openvm_stark_backend::proof::Proof<Config>;
/// One proof of a whole run.
pub type StarkProof = openvm_verify_stark_host::VmStarkProof;
/// A run's public values, with their path to the root of its final memory.
pub type PublicValues = UserPublicValuesProof<CHUNK, F>;

/// Whether this build makes traces on the GPU when it proves there.
pub const HAS_GPU_TRACES: bool = cfg!(feature = "gpu-traces");

type VerifyingKey = openvm_stark_backend::keygen::types::MultiStarkVerifyingKey<Config>;
/// It types OpenVM's CPU chips and runs its verifier, and never proves anything here.
type CpuEngine = BabyBearPoseidon2CpuEngine;
