//! OpenVM's `StarkEngine` on a GPU: the same proofs, for the same verifier.
//!
//! Name [`WarpsumEngine`] where you named one of OpenVM's engines:
//!
//! ```
//! use openvm_stark_backend::{
//!     StarkEngine,
//!     test_utils::{FibFixture, TestFixture, default_test_params_small},
//! };
//! use warpsum_openvm::WarpsumEngine;
//!
//! let engine = WarpsumEngine::new(default_test_params_small());
//! let (key, proof) = FibFixture::new(0, 1, 1 << 8).keygen_and_prove(&engine);
//! engine.verify(&key, &proof)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! OpenVM's interface lets neither `new` nor an upload fail. If one does, as when the GPU is full,
//! its error is kept and returned by the `commit` or `prove` that needs it.

mod backend;
mod cast;
mod check;
mod dag;
mod device;
mod engine;
mod error;
mod plonky3;
mod proof;
pub mod standalone;
mod transcript;
mod transport;

pub use backend::{AirRules, DeviceTrace, PcsData, WarpsumBackend, share_traces};
pub use dag::dag;
pub use device::WarpsumDevice;
pub use engine::WarpsumEngine;
pub use error::Error;
pub use plonky3::Plonky3Prover;
pub use transcript::{HostPermutation, WarpsumTranscript};

/// The protocol that this engine proves: BabyBear with Poseidon2.
pub type Config = openvm_stark_sdk::config::baby_bear_poseidon2::BabyBearPoseidon2Config;
