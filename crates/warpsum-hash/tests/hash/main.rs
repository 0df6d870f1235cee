//! Each field and both arithmetics against Plonky3, on the device that `WARPSUM_DEVICE` names.

mod mmcs;
mod permutation;
mod trees;

use p3_poseidon2::ExternalLayerConstants;
use p3_symmetric::{
    CryptographicHasher, CryptographicPermutation, PaddingFreeSponge, PseudoCompressionFunction,
    TruncatedPermutation,
};
use warpsum_field::{BabyBear, KoalaBear};
use warpsum_hash::{Arithmetic, Digest, HashField, Poseidon2, RoundConstants};

/// A field with Plonky3's own permutation.
trait Stock: HashField {
    fn permutation(
        constants: &RoundConstants<Self>,
    ) -> impl CryptographicPermutation<[Self; 16]> + use<Self>;
}

macro_rules! stock {
    ($field:ty, $permutation:ty) => {
        impl Stock for $field {
            fn permutation(
                constants: &RoundConstants<Self>,
            ) -> impl CryptographicPermutation<[Self; 16]> + use<> {
                let full = ExternalLayerConstants::new(
                    constants.initial.into(),
                    constants.terminal.into(),
                );
                <$permutation>::new(full, constants.partial.clone())
            }
        }
    };
}
stock!(BabyBear, p3_baby_bear::Poseidon2BabyBear<16>);
stock!(KoalaBear, p3_koala_bear::Poseidon2KoalaBear<16>);

fn both_arithmetics<F: HashField>(poseidon2: Poseidon2<F>) -> [Poseidon2<F>; 2] {
    [Arithmetic::Integer, Arithmetic::Double].map(|a| poseidon2.clone().with_arithmetic(a))
}

fn hash<F: Stock>(constants: &RoundConstants<F>, row: &[F]) -> Digest<F> {
    PaddingFreeSponge::<_, 16, 8, 8>::new(F::permutation(constants)).hash_slice(row)
}

/// Every level of the binary tree over `digests`, from the bottom.
fn levels<F: HashField>(
    permutation: impl CryptographicPermutation<[F; 16]>,
    digests: Vec<Digest<F>>,
) -> Vec<Vec<Digest<F>>> {
    let compress = TruncatedPermutation::<_, 2, 8, 16>::new(permutation);
    let parents = |level: &Vec<Digest<F>>| {
        let (pairs, _) = level.as_chunks::<2>();
        (!pairs.is_empty()).then(|| pairs.iter().map(|&pair| compress.compress(pair)).collect())
    };
    std::iter::successors(Some(digests), parents).collect()
}
