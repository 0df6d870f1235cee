use crate::Span;

/// Data that means the same in Rust and in a kernel, so that it can be copied as bytes.
///
/// # Safety
/// The type has a C layout with alignment at most 16. Unless it holds a [`Span`], no bytes that a
/// device returns can make using it undefined behaviour.
pub unsafe trait Plain: Copy + Send + Sync {}

macro_rules! plain_numbers {
    ($($number:ty),*) => {$(
        // SAFETY: any bytes are a number.
        unsafe impl Plain for $number {}
    )*};
}
plain_numbers!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

// SAFETY: an array is its items, with no gaps.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

// SAFETY: a span is `repr(C)`, and its lifetime stays on the buffer that holds it.
unsafe impl<T: Plain> Plain for Span<'_, T> {}

#[cfg(feature = "plonky3")]
mod plonky3 {
    use p3_field::extension::BinomialExtensionField;
    use p3_monty_31::{MontyField31, MontyParameters};

    use super::Plain;

    // SAFETY: a transparent `u32`. A word past the modulus gives wrong sums and nothing worse.
    unsafe impl<P: MontyParameters> Plain for MontyField31<P> {}

    // SAFETY: a transparent array of coefficients.
    unsafe impl<F: Plain, const D: usize> Plain for BinomialExtensionField<F, D> {}
}

/// Declares structs that kernels read from a buffer. Every field must be [`Plain`].
#[macro_export]
macro_rules! plain {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$($life:lifetime,)? $field_type:ident: $bound:path>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name $(<$($life,)? $field_type: $bound>)? {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        // SAFETY: the struct is `repr(C)`, and the bounds require that each field is plain.
        #[allow(unsafe_code)]
        unsafe impl $(<$($life,)? $field_type: $bound>)? $crate::Plain
            for $name $(<$($life,)? $field_type>)?
        where
            $($type: $crate::Plain,)*
        {
        }
    )+};
}
