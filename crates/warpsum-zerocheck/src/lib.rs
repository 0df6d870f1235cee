//! Proves on a device that traces satisfy their AIRs and that their buses balance, down to claims
//! about the traces' columns at one point. This is the constraint half of the SWIRL protocol.
//!
//! [`prove`] runs [LogUp-GKR](gkr) over the interactions, and then one sumcheck for every AIR
//! together: a univariate round over runs of 2^`log_skip` rows, and a round for each further bit
//! of the row. `docs/zerocheck.md` and `docs/gkr.md` tie the formulas to the kernels.
//!
//! [`padded`] is SP1's zerocheck on the same rules, and [`gkr`] also serves alone.

mod air;
mod batch;
mod coset_basis;
mod error;
mod evaluator;
mod first_round;
pub mod gkr;
mod later_rounds;
mod leaves;
mod lists;
mod machine;
mod multilinear;
pub mod padded;
mod plan;
mod prover;
mod univariate;

pub use air::Air;
pub use batch::Trace;
pub use error::{Error, Result};
pub use evaluator::kernel_sources;
pub use prover::{Proof, Settings, prove};

warpsum_device::library!(warpsum_zerocheck_kernels);
