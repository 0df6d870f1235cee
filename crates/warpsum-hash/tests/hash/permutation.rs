//! The permutation, in a sponge and in the transcript.

use std::array;

use p3_symmetric::{CryptographicHasher, PaddingFreeSponge, Permutation};
use warpsum_device::{Error, Result, Stream};
use warpsum_field::{
    KoalaBear, Matrix,
    testing::{Inputs, extremes},
};
use warpsum_hash::{HashField, MerkleTree, Poseidon2, RoundConstants, Transcript};

use crate::{Stock, both_arithmetics, hash, levels};

warpsum_field::for_each_field!(
    the_hosts_permutation_equals_plonky3s,
    row_hashes_equal_plonky3s_at_widths_around_the_rate,
    row_hashes_equal_plonky3s_with_the_callers_constants,
    grinding_finds_the_least_witness_wherever_the_sponge_stands,
);

fn check_row_hashes<F: Stock>(
    constants: &RoundConstants<F>,
    values: &[F],
    width: usize,
) -> Result<()> {
    let stream = Stream::global()?;
    let matrix = Matrix::from_rows(&stream, values, values.len() / width, width)?;
    let expected: Vec<_> = values.chunks(width).map(|row| hash(constants, row)).collect();
    for poseidon2 in both_arithmetics(Poseidon2::new(constants.clone())?) {
        assert!(poseidon2.hash_rows(&stream, &matrix)?.to_vec()? == expected, "width {width}");
    }
    Ok(())
}

fn the_hosts_permutation_equals_plonky3s<F: Stock>() {
    let (ours, theirs) = (Poseidon2::<F>::standard(), F::permutation(&F::standard_constants()));
    let mut values = Inputs::new(0).elements(16 * 1000);
    values.extend(extremes::<F>().iter().flat_map(|&x| [x; 16]));
    for state in values.as_chunks_mut::<16>().0 {
        let expected = theirs.permute(*state);
        ours.permute(state);
        assert_eq!(*state, expected);
    }
}

fn row_hashes_equal_plonky3s_at_widths_around_the_rate<F: Stock>() -> Result<()> {
    let mut inputs = Inputs::new(1);
    for width in [1, 4, 7, 8, 9, 16, 31] {
        let mut values = inputs.elements(1001 * width);
        values.extend(extremes::<F>().iter().flat_map(|&x| vec![x; width]));
        check_row_hashes(&F::standard_constants(), &values, width)?;
    }
    Ok(())
}

fn row_hashes_equal_plonky3s_with_the_callers_constants<F: Stock>() -> Result<()> {
    let (mut inputs, len) = (Inputs::new(2), 128 + F::standard_constants().partial.len());
    let draws = extremes().map(|x| vec![x; len]).into_iter().chain([inputs.elements(len)]);
    for drawn in draws.collect::<Vec<Vec<F>>>() {
        let half = |start: usize| array::from_fn(|r| array::from_fn(|i| drawn[start + 16 * r + i]));
        let constants =
            RoundConstants { initial: half(0), partial: drawn[128..].to_vec(), terminal: half(64) };
        check_row_hashes(&constants, &inputs.elements(300 * 11), 11)?;
    }
    let short = RoundConstants { partial: vec![F::ONE; 12], ..F::standard_constants() };
    assert!(matches!(Poseidon2::new(short), Err(Error::Shape(_))));
    Ok(())
}

fn grinding_finds_the_least_witness_wherever_the_sponge_stands<F: Stock>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(4));
    for poseidon2 in both_arithmetics(Poseidon2::<F>::standard()) {
        // Enough trials that some witnesses lie past the first batch of every warp.
        for trial in 0..200 {
            let (mut transcript, bits) = (Transcript::new(poseidon2.clone()), 1 + trial % 7);
            transcript.observe(&inputs.elements(trial % 17));
            let after = |witness| {
                let mut transcript = transcript.clone();
                transcript.observe(&[F::from_u32(witness)]);
                (transcript.sample_bits(bits) == 0).then(|| (witness, transcript.sample()))
            };
            let expected = (0..).find_map(after).unwrap();
            let witness = transcript.grind(&stream, bits)?;
            assert_eq!((witness.as_canonical_u32(), transcript.sample()), expected);
        }
    }
    Ok(())
}

/// `ci/interop/sp1` compares the host's with SP1's own.
#[test]
fn kernels_with_sp1s_layer_equal_the_hosts_permutation() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(5));
    let host = Poseidon2::with_sp1_layer(KoalaBear::standard_constants())?;
    let mut values = inputs.elements(2045 * 19);
    values.extend(extremes::<KoalaBear>().iter().flat_map(|&x| [x; 19]));
    let sponge = PaddingFreeSponge::<_, 16, 8, 8>::new(host.clone());
    let digests = Vec::from_iter(values.chunks(19).map(|row| sponge.hash_slice(row)));
    let root = levels(host.clone(), digests.clone())[11][0];
    let matrix = Matrix::from_rows(&stream, &values, 2048, 19)?;
    for poseidon2 in both_arithmetics(host) {
        assert!(poseidon2.hash_rows(&stream, &matrix)?.to_vec()? == digests);
        assert_eq!(
            MerkleTree::new(&stream, &poseidon2, matrix.bit_reversed(&stream)?, 0)?.root(),
            root
        );
    }
    Ok(())
}
