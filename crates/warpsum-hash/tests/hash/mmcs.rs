//! The `Mmcs` beside Plonky3's own.

use p3_commit::{BatchOpeningRef, Mmcs as _};
use p3_matrix::{Matrix, dense::RowMajorMatrix};
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
use warpsum_device::{Error, Result, Stream};
use warpsum_field::testing::Inputs;
use warpsum_hash::{Mmcs, Poseidon2};

use crate::Stock;

warpsum_field::for_each_field!(
    commitments_and_proofs_equal_plonky3s_at_mixed_and_odd_heights,
    heights_that_fit_no_level_are_refused,
);

fn commitments_and_proofs_equal_plonky3s_at_mixed_and_odd_heights<F: Stock>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(9));
    let batches: [(&[(usize, usize)], usize); 6] = [
        (&[(1, 3)], 2),
        (&[(64, 9)], 0),
        (&[(16, 1), (256, 5), (1, 2), (256, 12), (16, 8)], 1),
        (&[(37, 4), (5, 3), (19, 1), (2, 2)], 0),
        (&[(8, 2), (2, 2)], 7),
        (&[(3, 20)], 2),
    ];
    for (shapes, cap_height) in batches {
        let permutation = || F::permutation(&F::standard_constants());
        let hash = PaddingFreeSponge::<_, 16, 8, 8>::new(permutation());
        let compress = TruncatedPermutation::<_, 2, 8, 16>::new(permutation());
        let stock = MerkleTreeMmcs::<F, F, _, _, 2, 8>::new(hash, compress, cap_height);
        let ours = Mmcs::new(&stream, Poseidon2::standard(), cap_height);

        let matrix =
            |&(height, width)| RowMajorMatrix::new(inputs.elements::<F>(height * width), width);
        let matrices = Vec::from_iter(shapes.iter().map(matrix));
        let dimensions = Vec::from_iter(matrices.iter().map(Matrix::dimensions));
        let ((cap, tree), (stock_cap, stock_tree)) =
            (ours.commit(matrices.clone()), stock.commit(matrices));
        assert_eq!(cap, stock_cap, "{shapes:?}");

        let height = ours.get_max_height(&tree);
        let leaves = Vec::from_iter((0..9).map(|_| inputs.below(height)).chain([height - 1]));
        for &leaf in &leaves {
            let (mut rows, path) = ours.open_batch(leaf, &tree).unpack();
            assert_eq!((rows.clone(), path.clone()), stock.open_batch(leaf, &stock_tree).unpack());
            let verify = |rows: &[_]| {
                ours.verify_batch(&cap, &dimensions, leaf, BatchOpeningRef::new(rows, &path))
            };
            assert!(verify(&rows).is_ok());
            let tallest = shapes.iter().position(|shape| shape.0 == height).unwrap();
            rows[tallest][0] += F::ONE;
            assert!(verify(&rows).is_err());
        }
        let (rows, proof) = ours.open_multi_batch(&leaves, &tree);
        let (stock_rows, stock_proof) = stock.open_multi_batch(&leaves, &stock_tree);
        assert_eq!((&rows, &proof.sibling_hashes), (&stock_rows, &stock_proof.sibling_hashes));
        assert!(ours.verify_multi_batch(&cap, &dimensions, &leaves, &rows, &proof).is_ok());
    }
    Ok(())
}

fn heights_that_fit_no_level_are_refused<F: Stock>() -> Result<()> {
    let mmcs = Mmcs::new(&Stream::global()?, Poseidon2::standard(), 0);
    for heights in [&[][..], &[0], &[8, 3], &[4, 0]] {
        let matrices = heights.iter().map(|&height| RowMajorMatrix::new_col(vec![F::ONE; height]));
        assert!(matches!(mmcs.try_commit(matrices.collect()), Err(Error::Shape(_))));
    }
    Ok(())
}
