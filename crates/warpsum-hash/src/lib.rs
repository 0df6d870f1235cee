//! Poseidon2 of width 16 on a device: Merkle trees, the Fiat-Shamir transcript and grinding.
//!
//! [`Poseidon2`] hashes rows and compresses layers, [`MerkleTree`] keeps a codeword's tree on the
//! device, and [`Mmcs`] is Plonky3's commitment interface.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod batch_tree;
mod design;
mod layers;
mod merkle;
mod mmcs;
mod poseidon2;
mod round_constants;
mod transcript;

pub use batch_tree::BatchTree;
pub use design::HashField;
pub use merkle::{MerkleNodes, MerkleTree, Opening, Openings};
pub use mmcs::Mmcs;
pub use poseidon2::{Arithmetic, Poseidon2};
pub use round_constants::RoundConstants;
pub use transcript::{DeviceTranscript, StreamTranscript, Transcript};

warpsum_device::library!(warpsum_hash_kernels);

/// The number of elements in the permutation's state.
pub const WIDTH: usize = 16;
/// How many of them a sponge overwrites at a time.
pub const RATE: usize = 8;

/// A hash, and a commitment.
pub type Digest<F> = [F; RATE];
