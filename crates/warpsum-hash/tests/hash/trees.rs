//! Layers, trees and paths.

use p3_field::BasedVectorSpace;
use p3_util::reverse_slice_index_bits;
use warpsum_device::{Error, Result, Stream};
use warpsum_field::{Ext, Matrix, testing::Inputs};
use warpsum_hash::{MerkleTree, Poseidon2};

use crate::{Stock, both_arithmetics, hash, levels};

warpsum_field::for_each_field!(
    roots_rows_and_paths_equal_those_of_a_tree_built_with_plonky3,
    a_tree_needs_a_power_of_two_of_rows_that_fills_a_leaf,
    groups_of_extension_rows_hash_at_any_stride,
    a_layer_compresses_neighbours_or_refuses_an_odd_one_out,
    a_tree_of_extension_rows_answers_more_than_65536_queries,
);

fn roots_rows_and_paths_equal_those_of_a_tree_built_with_plonky3<F: Stock>() -> Result<()> {
    let (stream, mut inputs, constants) =
        (Stream::global()?, Inputs::new(3), F::standard_constants());
    for (log_height, log_group, width) in [(0, 0, 1), (3, 3, 5), (6, 0, 9), (11, 4, 3), (9, 1, 20)]
    {
        let rows: Vec<Vec<F>> = (0..1 << log_height).map(|_| inputs.elements(width)).collect();
        let leaves = rows.len() >> log_group;
        let group = |leaf: usize| rows.iter().skip(leaf).step_by(leaves).map(Vec::as_slice);
        let leaf = |i| {
            levels(F::permutation(&constants), group(i).map(|row| hash(&constants, row)).collect())
                [log_group][0]
        };
        let expected = levels(F::permutation(&constants), (0..leaves).map(leaf).collect());

        let mut reversed = rows.clone();
        reverse_slice_index_bits(&mut reversed);
        let matrix = Matrix::from_rows(&stream, &reversed.concat(), rows.len(), width)?;
        let queries: Vec<u32> = (0..37).map(|_| inputs.below(leaves) as u32).collect();
        for poseidon2 in both_arithmetics(Poseidon2::standard()) {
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

fn a_tree_needs_a_power_of_two_of_rows_that_fills_a_leaf<F: Stock>() -> Result<()> {
    let stream = Stream::global()?;
    for (height, log_group) in [(0, 0), (6, 1), (4, 3)] {
        let rows = Matrix::<F>::new(stream.zeros(height)?, height, 1)?;
        let tree = MerkleTree::new(&stream, &Poseidon2::<F>::standard(), rows, log_group);
        assert!(matches!(tree, Err(Error::Shape(_))));
    }
    Ok(())
}

fn groups_of_extension_rows_hash_at_any_stride<F: Stock>() -> Result<()> {
    let (stream, mut inputs, constants) =
        (Stream::global()?, Inputs::new(6), F::standard_constants());
    for (stride, log_group, width) in [(1, 0, 1), (7, 1, 2), (5, 3, 5), (3, 10, 3)] {
        let height = stride << log_group;
        let columns = inputs.extension_elements::<F>(height * width);
        let row =
            |i: usize| Ext::flatten_to_base(columns[i..].iter().step_by(height).copied().collect());
        let digests =
            |i| (i..height).step_by(stride).map(|i| hash::<F>(&constants, &row(i))).collect();
        let expected =
            (0..stride).map(|i| levels(F::permutation(&constants), digests(i))[log_group][0]);
        let matrix = Matrix::from_columns(&stream, &columns, height, width)?;
        let poseidon2 = Poseidon2::<F>::standard();
        assert!(expected.eq(poseidon2.hash_row_groups(&stream, &matrix, log_group)?.to_vec()?));
        assert!(matches!(
            poseidon2.hash_row_groups(&stream, &matrix, log_group + 1),
            Err(Error::Shape(_))
        ));
    }
    Ok(())
}

fn a_layer_compresses_neighbours_or_refuses_an_odd_one_out<F: Stock>() -> Result<()> {
    let (stream, poseidon2) = (Stream::global()?, Poseidon2::<F>::standard());
    let digests = Inputs::new(7).elements::<F>(8 * 10).as_chunks().0.to_vec();
    let (uploaded, expected) =
        (stream.upload(&digests)?, levels(F::permutation(&F::standard_constants()), digests));
    assert_eq!(poseidon2.compress_adjacent(&stream, uploaded.span())?.to_vec()?, expected[1]);
    for stride in [0, 2, 10, usize::MAX] {
        assert!(matches!(
            poseidon2.compress_strided(&stream, uploaded.span(), stride),
            Err(Error::Shape(_))
        ));
    }
    Ok(())
}

fn a_tree_of_extension_rows_answers_more_than_65536_queries<F: Stock>() -> Result<()> {
    let (stream, mut inputs, constants) =
        (Stream::global()?, Inputs::new(8), F::standard_constants());
    let columns = inputs.extension_elements::<F>(8 * 3);
    let rows = Vec::from_iter(
        [0, 4, 2, 6, 1, 5, 3, 7]
            .map(|i| Ext::flatten_to_base([0, 8, 16].map(|c| columns[c + i]).into())),
    );
    let expected =
        levels(F::permutation(&constants), rows.iter().map(|row| hash(&constants, row)).collect());
    let matrix = Matrix::from_columns(&stream, &columns, 8, 3)?;
    let tree = MerkleTree::new(&stream, &Poseidon2::<F>::standard(), matrix, 0)?;
    let queries = Vec::from_iter((0..70_000).map(|_| inputs.below(8) as u32));
    let openings = tree.open(&stream, &queries)?;
    assert_eq!(openings.iter().len(), queries.len());
    for (opening, leaf) in openings.iter().zip(queries.iter().map(|&leaf| leaf as usize)) {
        assert!(opening.rows.eq([rows[leaf].as_slice()]));
        assert_eq!(opening.path, [0, 1, 2].map(|level| expected[level][leaf >> level ^ 1]));
    }
    Ok(())
}
