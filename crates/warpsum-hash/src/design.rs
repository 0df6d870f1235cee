//! What a permutation fixes besides its round constants. `cuda/hash/poseidon2.cuh` has the same.

use std::array;

use p3_baby_bear::{self as baby_bear, BabyBear};
use p3_field::PrimeCharacteristicRing;
use p3_koala_bear::{self as koala_bear, KoalaBear};
use p3_poseidon2::GenericPoseidon2LinearLayers;
use warpsum_field::DeviceField;

use crate::{RoundConstants, WIDTH};

/// A field with a Poseidon2 design.
pub trait HashField: DeviceField {
    /// The S-box is this power: 3 or 7.
    const DEGREE: u64;
    /// Plonky3's linear layers.
    type Layers: GenericPoseidon2LinearLayers<WIDTH>;

    /// The constants that Plonky3 publishes.
    fn standard_constants() -> RoundConstants<Self>;
}

impl HashField for BabyBear {
    const DEGREE: u64 = 7;
    type Layers = baby_bear::GenericPoseidon2LinearLayersBabyBear;

    fn standard_constants() -> RoundConstants<Self> {
        RoundConstants {
            initial: baby_bear::BABYBEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL,
            partial: baby_bear::BABYBEAR_POSEIDON2_RC_16_INTERNAL.to_vec(),
            terminal: baby_bear::BABYBEAR_POSEIDON2_RC_16_EXTERNAL_FINAL,
        }
    }
}

impl HashField for KoalaBear {
    const DEGREE: u64 = 3;
    type Layers = koala_bear::GenericPoseidon2LinearLayersKoalaBear;

    fn standard_constants() -> RoundConstants<Self> {
        RoundConstants {
            initial: koala_bear::KOALABEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL,
            partial: koala_bear::KOALABEAR_POSEIDON2_RC_16_INTERNAL.to_vec(),
            terminal: koala_bear::KOALABEAR_POSEIDON2_RC_16_EXTERNAL_FINAL,
        }
    }
}

/// `scale` times the sum of a diagonal, which starts with −2, and a matrix of ones.
#[derive(Clone, Copy)]
pub(crate) struct InternalLayer<F> {
    pub(crate) diagonal: [F; WIDTH],
    pub(crate) scale: F,
}

impl<F: HashField> InternalLayer<F> {
    pub(crate) fn plonky3() -> Self {
        let entry = |i| {
            let mut unit = array::from_fn(|j| F::from_bool(i == j));
            F::Layers::internal_linear_layer(&mut unit);
            unit[i] - F::ONE
        };
        Self { diagonal: array::from_fn(entry), scale: F::ONE }
    }

    pub(crate) fn is_sp1(&self) -> bool {
        self.scale != F::ONE
    }

    /// The permutation, on any processor.
    pub(crate) fn permute(&self, constants: &RoundConstants<F>, state: &mut [F; WIDTH]) {
        let full_rounds = |state: &mut [F; WIDTH], rounds: &[[F; WIDTH]]| {
            for round in rounds {
                *state = array::from_fn(|i| (state[i] + round[i]).exp_u64(F::DEGREE));
                F::Layers::external_linear_layer(state);
            }
        };
        F::Layers::external_linear_layer(state);
        full_rounds(state, &constants.initial);
        for &constant in &constants.partial {
            state[0] = (state[0] + constant).exp_u64(F::DEGREE);
            let sum = F::sum_array::<WIDTH>(state);
            *state = array::from_fn(|i| (state[i] * self.diagonal[i] + sum) * self.scale);
        }
        full_rounds(state, &constants.terminal);
    }
}

impl InternalLayer<KoalaBear> {
    pub(crate) fn sp1() -> Self {
        let entry = |i: usize| match i {
            0 => -2,
            15 => 1 << 15,
            _ => 1 << (i - 1),
        };
        let diagonal = array::from_fn(|i| KoalaBear::from_i32(entry(i)));
        Self { diagonal, scale: KoalaBear::ONE.div_2exp_u64(32) }
    }
}

#[cfg(test)]
mod tests {
    use warpsum_field::testing::Inputs;

    use super::*;
    use crate::Poseidon2;

    #[test]
    fn the_plain_permutation_equals_the_vectorised_one() {
        let constants = KoalaBear::standard_constants();
        for (layer, poseidon2) in [
            (InternalLayer::plonky3(), Poseidon2::standard()),
            (InternalLayer::sp1(), Poseidon2::with_sp1_layer(constants.clone()).unwrap()),
        ] {
            let mut state = Inputs::new(0).elements(WIDTH).try_into().unwrap();
            let mut expected = state;
            layer.permute(&constants, &mut expected);
            poseidon2.permute(&mut state);
            assert_eq!(state, expected);
        }
    }
}
