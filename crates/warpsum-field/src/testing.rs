//! Seeded inputs for tests and self-checks, in this crate and in those above it.

use p3_field::BasedVectorSpace;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::{DeviceField, Ext};

pub struct Inputs(Xoshiro256PlusPlus);

impl Inputs {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    /// Uniform elements, mixed with [`extremes`].
    pub fn elements<F: DeviceField>(&mut self, len: usize) -> Vec<F> {
        let extremes = extremes();
        let element = |_| extremes.get(self.below(16)).copied().unwrap_or_else(|| self.uniform());
        (0..len).map(element).collect()
    }

    pub fn extension_elements<F: DeviceField>(&mut self, len: usize) -> Vec<Ext<F>> {
        Ext::reconstitute_from_base(self.elements::<F>(4 * len))
    }

    /// A uniform element of the extension.
    pub fn challenge<F: DeviceField>(&mut self) -> Ext<F> {
        <Ext<F> as BasedVectorSpace<F>>::from_basis_coefficients_fn(|_| self.uniform())
    }

    pub fn challenges<F: DeviceField>(&mut self, len: usize) -> Vec<Ext<F>> {
        (0..len).map(|_| self.challenge()).collect()
    }

    fn uniform<F: DeviceField>(&mut self) -> F {
        F::from_u64(self.0.random())
    }
}

/// Zero, p − 1, and the element whose Montgomery word is p − 1.
pub fn extremes<F: DeviceField>() -> [F; 3] {
    [F::ZERO, F::NEG_ONE, F::NEG_ONE.div_2exp_u64(32)]
}

/// Makes each of these functions, generic over the field, a test for every field.
#[macro_export]
#[doc(hidden)]
macro_rules! for_each_field {
    ($($test:ident),* $(,)?) => {
        $crate::for_each_field!(baby_bear: BabyBear; $($test)*);
        $crate::for_each_field!(koala_bear: KoalaBear; $($test)*);
    };
    ($module:ident: $field:ident; $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() -> impl ::std::process::Termination { super::$test::<$crate::$field>() })*
        }
    };
}
