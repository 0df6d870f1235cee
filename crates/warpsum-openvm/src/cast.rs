//! OpenVM's Plonky3 and ours are different crates with the same Montgomery words.

#![allow(unsafe_code, reason = "traces reach the device without a copy")]

use std::{mem::transmute, slice};

use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;

/// BabyBear as the crates below know it.
pub(crate) type F = p3_baby_bear::BabyBear;
pub(crate) type Ext = warpsum_field::Ext<F>;

// SAFETY: both are a transparent `u32`. That a number has one word in both is checked here.
const _: () = unsafe {
    const NUMBER: u32 = 0x7654_3210;
    assert!(
        transmute::<F, u32>(F::new(NUMBER)) == transmute::<theirs::F, u32>(theirs::F::new(NUMBER))
    );
};

/// # Safety
/// `Twin` has the same layout as `Self`, and the same bytes mean the same value in both.
pub(crate) unsafe trait Cast: Copy {
    type Twin: Copy;

    fn cast(self) -> Self::Twin {
        cast(&[self])[0]
    }
}

macro_rules! twins {
    ($($from:ty => $to:ty),*) => {$(
        // SAFETY: transparent words, or transparent arrays of them with X⁴ = 11 in both.
        unsafe impl Cast for $from {
            type Twin = $to;
        }
    )*};
}
twins!(F => theirs::F, theirs::F => F, Ext => theirs::EF, theirs::EF => Ext);

// SAFETY: an array is its items.
unsafe impl<T: Cast, const N: usize> Cast for [T; N] {
    type Twin = [T::Twin; N];
}

pub(crate) fn cast<T: Cast>(values: &[T]) -> &[T::Twin] {
    const { assert!(size_of::<T>() == size_of::<T::Twin>() && align_of::<T>() == align_of::<T::Twin>()) };
    // SAFETY: promised by `Cast`.
    unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
}

pub(crate) fn cast_vec<T: Cast>(values: &[T]) -> Vec<T::Twin> {
    cast(values).to_vec()
}
