//! SP1's zerocheck: AIRs of degree up to three, over matrices of any height whose missing rows are
//! zeros, with the columns' own claims batched in.
//!
//! [`prove`] runs every round for many AIRs under the caller's transcript. [`Rounds`] gives one
//! round's sums and one fold at a time. Variable 0 is the lowest bit of a row and is bound first; SP1
//! lists a point's coordinates in the opposite order. `docs/padded.md` has the formulas.

mod air;
mod challenges;
mod driver;
mod lines;
mod messages;
mod padding;
mod rounds;
mod tables;
mod trace;

pub use air::Air;
pub use driver::{Proof, prove};
pub use rounds::Rounds;
pub use trace::Trace;
