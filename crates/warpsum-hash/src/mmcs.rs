//! Plonky3's commitment interface over [`BatchTree`].

use p3_commit::{BatchOpening, BatchOpeningRef};
use p3_matrix::{Dimensions, Matrix};
use p3_merkle_tree::{MerkleCap, MerkleTreeError, MerkleTreeMmcs, PrunedMerklePaths};
use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
use warpsum_device::{Result, Stream, ensure_shape};

use crate::{BatchTree, Digest, HashField, Poseidon2, RATE, WIDTH};

type Cap<F> = MerkleCap<F, Digest<F>>;
type Verifier<F> = MerkleTreeMmcs<
    F,
    F,
    PaddingFreeSponge<Poseidon2<F>, WIDTH, RATE, RATE>,
    TruncatedPermutation<Poseidon2<F>, 2, RATE, WIDTH>,
    2,
    RATE,
>;

/// A [`p3_commit::Mmcs`] that hashes on a device. Its commitments and proofs are those of Plonky3's
/// binary `MerkleTreeMmcs` over the same permutation, and that code verifies them.
///
/// # Panics
/// The trait has no errors. Its methods panic on heights or indices that do not fit the tree, as
/// Plonky3's do, and if the device fails or is full. [`try_commit`](Self::try_commit) does not.
#[derive(Clone, Debug)]
pub struct Mmcs<F: HashField> {
    stream: Stream,
    poseidon2: Poseidon2<F>,
    verifier: Verifier<F>,
}

/// For each query, a row of each matrix.
type Rows<F> = Vec<Vec<Vec<F>>>;

impl<F: HashField> Mmcs<F> {
    /// A commitment is the level `cap_height` below the root.
    pub fn new(stream: &Stream, poseidon2: Poseidon2<F>, cap_height: usize) -> Self {
        let (hash, compress) = (
            PaddingFreeSponge::new(poseidon2.clone()),
            TruncatedPermutation::new(poseidon2.clone()),
        );
        Self {
            stream: stream.clone(),
            poseidon2,
            verifier: Verifier::new(hash, compress, cap_height),
        }
    }

    /// Commits to matrices whose heights are the greatest, halved and rounded up any number of times.
    pub fn try_commit<M: Matrix<F>>(&self, matrices: Vec<M>) -> Result<(Cap<F>, BatchTree<F, M>)> {
        let tree = BatchTree::new(&self.stream, &self.poseidon2, matrices)?;
        let level = self.cap_level(&tree);
        let len = tree.level_len(level).min(1 << (tree.depth() - level));
        ensure_shape!(len.is_power_of_two(), "a cap cannot have {len} digests");
        Ok((MerkleCap::new(tree.digests((0..len).map(|index| (level, index)))?), tree))
    }

    fn cap_level<M: Matrix<F>>(&self, tree: &BatchTree<F, M>) -> usize {
        tree.depth().saturating_sub(self.verifier.cap_height())
    }

    /// The siblings are those that no opened leaf gives, level by level and from the left.
    fn open<M: Matrix<F>>(
        &self,
        leaves: &[usize],
        tree: &BatchTree<F, M>,
    ) -> (Rows<F>, Vec<Digest<F>>) {
        let row = |leaf: usize, matrix: &M| {
            let halvings = tree.depth() - matrix.height().next_power_of_two().ilog2() as usize;
            let row = matrix
                .row(leaf >> halvings)
                .unwrap_or_else(|| panic!("the tree has no leaf {leaf}"));
            Vec::from_iter(row)
        };
        let rows = leaves
            .iter()
            .map(|&leaf| tree.matrices.iter().map(|matrix| row(leaf, matrix)).collect())
            .collect();

        let (mut known, mut siblings) = (leaves.to_vec(), Vec::new());
        known.sort_unstable();
        for level in 0..self.cap_level(tree) {
            known.dedup();
            let alone = known.chunk_by(|a, b| a / 2 == b / 2).filter(|pair| pair.len() == 1);
            siblings.extend(alone.map(|pair| (level, pair[0] ^ 1)));
            known.iter_mut().for_each(|index| *index /= 2);
        }
        (rows, tree.digests(siblings).unwrap_or_else(|error| panic!("cannot open a tree: {error}")))
    }
}

impl<F: HashField> p3_commit::Mmcs<F> for Mmcs<F> {
    type ProverData<M> = BatchTree<F, M>;
    type Commitment = Cap<F>;
    type Proof = Vec<Digest<F>>;
    type MultiProof = PrunedMerklePaths<F, RATE>;
    type Error = MerkleTreeError;

    fn commit<M: Matrix<F>>(&self, matrices: Vec<M>) -> (Self::Commitment, BatchTree<F, M>) {
        self.try_commit(matrices).unwrap_or_else(|error| panic!("cannot commit: {error}"))
    }

    fn get_matrices<'a, M: Matrix<F>>(&self, tree: &'a BatchTree<F, M>) -> Vec<&'a M> {
        tree.matrices.iter().collect()
    }

    fn open_batch<M: Matrix<F>>(
        &self,
        leaf: usize,
        tree: &BatchTree<F, M>,
    ) -> BatchOpening<F, Self> {
        let (rows, path) = self.open(&[leaf], tree);
        BatchOpening::new(rows.into_iter().flatten().collect(), path)
    }

    fn open_multi_batch<M: Matrix<F>>(
        &self,
        leaves: &[usize],
        tree: &BatchTree<F, M>,
    ) -> (Rows<F>, Self::MultiProof) {
        let (rows, sibling_hashes) = self.open(leaves, tree);
        (rows, PrunedMerklePaths { sibling_hashes })
    }

    fn verify_batch(
        &self,
        cap: &Self::Commitment,
        dimensions: &[Dimensions],
        leaf: usize,
        opening: BatchOpeningRef<'_, F, Self>,
    ) -> Result<(), MerkleTreeError> {
        let opening = BatchOpeningRef::new(opening.opened_values, opening.opening_proof);
        self.verifier.verify_batch(cap, dimensions, leaf, opening)
    }

    fn verify_multi_batch<R: AsRef<[F]> + PartialEq>(
        &self,
        cap: &Self::Commitment,
        dimensions: &[Dimensions],
        leaves: &[usize],
        rows: &[Vec<R>],
        proof: &Self::MultiProof,
    ) -> Result<(), MerkleTreeError> {
        self.verifier.verify_multi_batch(cap, dimensions, leaves, rows, proof)
    }
}
