//! Commits on a device to matrices of mixed heights, and proves the values of their columns. This
//! is the commitment half of the SWIRL protocol.
//!
//! A [`Scheme`] stacks the columns into one tall matrix and [commits](Scheme::commit) to its
//! codeword. The [stacked reduction](Scheme::reduce) moves claims about the original columns to one
//! point of the stacked ones, and [WHIR](Scheme::open) proves those. `docs/commitment.md` ties the
//! formulas to the kernels.

pub mod columns;
mod commit;
mod inner_product;
pub mod reduction;
mod stacked;
pub mod whir;

pub use commit::{Commitment, Scheme, Shape};
pub use inner_product::{Basis, InnerProduct, Round};

warpsum_device::library!(warpsum_pcs_kernels);
