//! Proves that an output came from a committed model's fully connected layers and a given input.
//! The proof is exact over the integers, and checking it takes neither the weights nor a GPU.
//!
//! **The commitment binds the weights and does not hide them.** Each proof reveals linear
//! combinations of them, and enough inputs with their outputs give them away under any proof system.
//!
//! ```
//! use warpsum_device::Stream;
//! use warpsum_zkml::{Array, Commitment, Layer, Layout, Model, Scales};
//!
//! let layer = Layer::new("dense", [3, 2], Layout::InOut, &[0.5, -1.0, 0.25, 2.0, 1.5, 0.0][..])
//!     .with_bias(&[1.0, -1.0][..]);
//! let model = Model::layer(&Stream::global()?, &layer, Scales::default())?;
//! let published = model.commitment().to_bytes()?;
//!
//! let x = Array::new([3], [1.0, 2.0, -4.0])?;
//! let input = model.upload(&x)?;
//! let run = model.forward(&input)?;
//! let (y, proof) = (run.output()?, run.prove()?);
//! assert_eq!(y.values(), [-4.0, 2.0]);
//!
//! Commitment::from_bytes(&published)?.verify(&x, &y, &proof)?;
//! # Ok::<(), warpsum_zkml::Error>(())
//! ```
//!
//! [`ModelFile`] reads layers from safetensors and ONNX, and [`sumcheck`] has building blocks for
//! protocols of your own. `docs/zkml.md` has the construction and why it is sound.

mod array;
mod commitment;
mod description;
mod digest;
mod error;
mod forward;
mod input;
mod integers;
mod layer;
mod model;
mod models;
mod npy;
mod protocol;
mod quantize;
mod stored;
pub mod sumcheck;
mod table;

pub use array::Array;
pub use commitment::Commitment;
pub use description::{LayerInfo, MAX_CHAIN, MAX_WIDTH};
pub use error::{Error, Rejection, Result};
pub use forward::{Input, Run};
pub use layer::{Floats, Layer, Layout, Scale, Scales};
pub use model::{Chain, Model};
pub use models::{Listing, ModelFile};
pub use protocol::Proof;
pub use stored::{COMMITMENT_FILE, WEIGHTS_FILE};
pub use table::Activation;

warpsum_device::library!(warpsum_zkml_kernels);

/// The field of the commitments.
pub type F = p3_baby_bear::BabyBear;
/// The field of the challenges.
pub type Ext = warpsum_field::Ext<F>;
/// The Fiat-Shamir transcript.
pub type Transcript = warpsum_hash::Transcript<F>;
