//! Both arithmetics against Plonky3, on the device that `WARPSUM_DEVICE` names.

use std::array;

use p3_baby_bear::BabyBear as F;
use p3_field::{PrimeCharacteristicRing, PrimeField32};
use p3_symmetric::{
    CryptographicHasher, PaddingFreeSponge, Permutation, PseudoCompressionFunction,
    TruncatedPermutation,
};
use p3_util::reverse_slice_index_bits;
use warpsum_device::{Error, Result, Stream};
use warpsum_field::{
    Matrix,
    testing::{Inputs, extremes},
};
use warpsum_hash::{
    Arithmetic, Digest, HashField, MerkleTree, Poseidon2, RoundConstants, Transcript,
};

fn both_arithmetics(constants: &RoundConstants<F>) -> [Poseidon2<F>; 2] {
    let poseidon2 = Poseidon2::new(constants.clone()).unwrap();
    [Arithmetic::Integer, Arithmetic::Double].map(|a| poseidon2.clone().with_arithmetic(a))
}

fn hash(constants: &RoundConstants<F>, row: &[F]) -> Digest<F> {
    PaddingFreeSponge::<_, 16, 8, 8>::new(F::permutation(constants)).hash_slice(row)
}

/// Every level of the binary tree over `digests`, from the bottom.
fn levels(digests: Vec<Digest<F>>) -> Vec<Vec<Digest<F>>> {
    let compress =
        TruncatedPermutation::<_, 2, 8, 16>::new(F::permutation(&F::standard_constants()));
    let parents = |level: &Vec<Digest<F>>| {
        let (pairs, _) = level.as_chunks::<2>();
        (!pairs.is_empty()).then(|| pairs.iter().map(|&pair| compress.compress(pair)).collect())
    };
    std::iter::successors(Some(digests), parents).collect()
}

fn check_row_hashes(constants: &RoundConstants<F>, values: &[F], width: usize) -> Result<()> {
    let stream = Stream::global()?;
    let matrix = Matrix::from_rows(&stream, values, values.len() / width, width)?;
    let expected: Vec<_> = values.chunks(width).map(|row| hash(constants, row)).collect();
    for poseidon2 in both_arithmetics(constants) {
        assert!(poseidon2.hash_rows(&stream, &matrix)?.to_vec()? == expected, "width {width}");
    }
    Ok(())
}

#[test]
fn the_hosts_permutation_equals_plonky3s() {
    let (ours, theirs) = (Poseidon2::<F>::standard(), F::permutation(&F::standard_constants()));
    let mut values = Inputs::new(0).elements(16 * 1000);
    values.extend(extremes::<F>().iter().flat_map(|&x| [x; 16]));
    for state in values.as_chunks_mut::<16>().0 {
        let expected = theirs.permute(*state);
        ours.permute(state);
        assert_eq!(*state, expected);
    }
}

#[test]
fn row_hashes_equal_plonky3s_at_widths_around_the_rate() -> Result<()> {
    let mut inputs = Inputs::new(1);
    for width in [1, 4, 7, 8, 9, 16, 31] {
        let mut values = inputs.elements(1001 * width);
        values.extend(extremes::<F>().iter().flat_map(|&x| vec![x; width]));
        check_row_hashes(&F::standard_constants(), &values, width)?;
    }
    Ok(())
}

#[test]
fn row_hashes_equal_plonky3s_with_the_callers_constants() -> Result<()> {
    let mut inputs = Inputs::new(2);
    let draws = extremes().map(|x| vec![x; 141]).into_iter().chain([inputs.elements(141)]);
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

#[test]
fn roots_rows_and_paths_equal_those_of_a_tree_built_with_plonky3() -> Result<()> {
    let (stream, mut inputs, constants) =
        (Stream::global()?, Inputs::new(3), F::standard_constants());
    for (log_height, log_group, width) in [(0, 0, 1), (3, 3, 5), (6, 0, 9), (11, 4, 3), (9, 1, 20)]
    {
        let rows: Vec<Vec<F>> = (0..1 << log_height).map(|_| inputs.elements(width)).collect();
        let leaves = rows.len() >> log_group;
        let group = |leaf: usize| rows.iter().skip(leaf).step_by(leaves).map(Vec::as_slice);
        let leaf = |i| levels(group(i).map(|row| hash(&constants, row)).collect())[log_group][0];
        let expected = levels((0..leaves).map(leaf).collect());

        let mut reversed = rows.clone();
        reverse_slice_index_bits(&mut reversed);
        let matrix = Matrix::from_rows(&stream, &reversed.concat(), rows.len(), width)?;
        let queries: Vec<u32> = (0..37).map(|_| inputs.below(leaves) as u32).collect();
        for poseidon2 in both_arithmetics(&constants) {
            let tree = MerkleTree::new(&stream, &poseidon2, matrix.clone(), log_group)?;
            let (root, below_root) = expected.split_last().unwrap();
            assert_eq!(tree.root(), root[0]);
            let openings = tree.open(&stream, &queries)?;
            assert_eq!(openings.iter().len(), queries.len());
            for (opening, leaf) in openings.iter().zip(queries.iter().map(|&leaf| leaf as usize)) {
                assert!(opening.rows.eq(group(leaf)));
                let siblings =
                    below_root.iter().enumerate().map(|(i, level)| &level[leaf >> i ^ 1]);
                assert!(siblings.eq(opening.path));
            }
            assert!(matches!(tree.open(&stream, &[leaves as u32]), Err(Error::Shape(_))));
        }
    }
    Ok(())
}

#[test]
fn a_tree_needs_a_power_of_two_of_rows_that_fills_a_leaf() -> Result<()> {
    let stream = Stream::global()?;
    for (height, log_group) in [(0, 0), (6, 1), (4, 3)] {
        let rows = Matrix::<F>::new(stream.zeros(height)?, height, 1)?;
        let tree = MerkleTree::new(&stream, &Poseidon2::standard(), rows, log_group);
        assert!(matches!(tree, Err(Error::Shape(_))));
    }
    Ok(())
}

#[test]
fn grinding_finds_the_least_witness_wherever_the_sponge_stands() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(4));
    for poseidon2 in both_arithmetics(&F::standard_constants()) {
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
