//! The tables that committed cells are looked up in.

use std::{
    f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI},
    fmt,
    str::FromStr,
};

use p3_field::PrimeCharacteristicRing;
use serde::{Deserialize, Serialize};

use crate::F;

/// Every table has 2¹⁶ slots. One of fewer bits repeats to fill them.
pub(crate) const LOG_SLOTS: usize = 16;
pub(crate) const SLOTS: usize = 1 << LOG_SLOTS;

/// The function between the layers of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activation {
    /// The identity.
    None,
    /// max(0, x).
    Relu,
    /// GELU's approximation by tanh, as in GPT-2.
    Gelu,
    /// GELU itself, as in BERT.
    GeluErf,
}

impl Activation {
    /// The function on floats. `libm` gives the same bits on every platform.
    pub fn apply(self, x: f64) -> f64 {
        let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x);
        match self {
            Self::None => x,
            Self::Relu => x.max(0.0),
            Self::Gelu => 0.5 * x * (1.0 + libm::tanh(inner)),
            Self::GeluErf => 0.5 * x * (1.0 + libm::erf(x * FRAC_1_SQRT_2)),
        }
    }
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Relu => "relu",
            Self::Gelu => "gelu",
            Self::GeluErf => "gelu-erf",
        })
    }
}

impl FromStr for Activation {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let all = [Self::None, Self::Relu, Self::Gelu, Self::GeluErf];
        let found = all.into_iter().find(|known| known.to_string() == name);
        found.ok_or("use none, relu, gelu or gelu-erf")
    }
}

/// The signed integers of some bits, each with its image under a function if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Table {
    pub(crate) bits: u32,
    /// With the exponent of the step of both its argument and its result.
    pub(crate) function: Option<(Activation, i32)>,
}

impl Table {
    pub(crate) const fn range(bits: u32) -> Self {
        Self { bits, function: None }
    }

    /// The value in each slot, and then the image of each if there is a function. No function
    /// makes a value larger, so the images are in range too.
    pub(crate) fn cells(self) -> Vec<F> {
        let values = (0..SLOTS as i32).map(|slot| slot << (32 - self.bits) >> (32 - self.bits));
        let images = self.function.into_iter().flat_map(|(function, exponent)| {
            let step = libm::ldexp(1.0, exponent);
            let image = move |value| function.apply(f64::from(value) * step) / step;
            values.clone().map(move |value| image(value).round_ties_even() as i32)
        });
        values.clone().chain(images).map(F::from_i32).collect()
    }
}
