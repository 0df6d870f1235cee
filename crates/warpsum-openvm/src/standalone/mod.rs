//! WHIR and LogUp-GKR for protocols other than a STARK: our provers, and OpenVM's verifiers.
//!
//! Those verifiers trust checks that only the whole STARK verifier makes. These wrappers make them.

mod fractions;
mod whir;

pub use self::{
    fractions::{FractionsProof, LeafClaims, LogUpChallenges},
    whir::{Opening, Whir},
};

/// Why a proof is false.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// One of its vectors has the wrong length.
    #[error("it has the wrong shape")]
    Shape,
    /// It fails a check of LogUp-GKR.
    #[error("its lookups do not hold ({0})")]
    Fractions(String),
    /// It fails a check of WHIR.
    #[error("it does not open the commitment ({0})")]
    Opening(String),
}
