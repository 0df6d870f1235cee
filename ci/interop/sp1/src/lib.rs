//! What an SP1 prover needs to run its zerocheck and its hash on Warpsum, and SP1's own provers to
//! compare with.

pub mod convert;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod gpu;
pub mod ours;
pub mod shard;
