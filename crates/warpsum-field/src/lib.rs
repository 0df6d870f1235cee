//! 31-bit prime fields and their quartic extensions on a device: matrices, the NTT, eq tables and
//! folds, and Plonky3's [`Dft`] interface. Elements are Plonky3's own types, and keep the same words in device memory.
//!
//! In every table of a multilinear polynomial, variable 0 is the lowest bit of the index.

mod dft;
mod matrix;
pub mod multilinear;
mod ntt;
mod powers;
mod sums;
#[doc(hidden)]
pub mod testing;
pub mod univariate;

use p3_field::{
    PrimeField32, TwoAdicField,
    extension::{BinomialExtensionField, BinomiallyExtendable},
};
use warpsum_device::Plain;

pub use dft::Dft;
pub use matrix::Matrix;
pub use ntt::{Coefficients, MIN_ROWS_APART, Ntt};
pub use p3_baby_bear::BabyBear;
pub use p3_koala_bear::KoalaBear;
pub use sums::Sums;

warpsum_device::library!(warpsum_field_kernels);

/// A field that the kernels are compiled for.
pub trait DeviceField: PrimeField32 + TwoAdicField + BinomiallyExtendable<4> + Plain {
    /// Its name in `cuda/field/fields.cuh`.
    const NAME: &str;
}

impl DeviceField for BabyBear {
    const NAME: &str = "BabyBear";
}

impl DeviceField for KoalaBear {
    const NAME: &str = "KoalaBear";
}

/// The quartic extension, in which challenges are drawn.
pub type Ext<F> = BinomialExtensionField<F, 4>;

/// The largest skip domain has 2⁶ points.
pub const MAX_LOG_SKIP: usize = 6;
