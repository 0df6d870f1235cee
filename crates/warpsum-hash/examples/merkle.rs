//! Commits to a matrix on the device, opens a row, and checks its path on the host.

use p3_field::PrimeCharacteristicRing;
use p3_symmetric::{
    CryptographicHasher, PaddingFreeSponge, PseudoCompressionFunction, TruncatedPermutation,
};
use warpsum_device::{Result, Stream};
use warpsum_field::{KoalaBear as F, Matrix};
use warpsum_hash::{MerkleTree, Poseidon2};

fn main() -> Result<()> {
    let (stream, poseidon2, leaf) = (Stream::global()?, Poseidon2::<F>::standard(), 700);
    let rows =
        Matrix::from_rows(&stream, &Vec::from_iter((0..1024 * 3).map(F::from_u32)), 1024, 3)?;
    let tree = MerkleTree::new(&stream, &poseidon2, rows.bit_reversed(&stream)?, 0)?;

    let hash = PaddingFreeSponge::<_, 16, 8, 8>::new(poseidon2.clone());
    let compress = TruncatedPermutation::<_, 2, 8, 16>::new(poseidon2);
    for opening in tree.open(&stream, &[leaf])?.iter() {
        let row = Vec::from_iter(opening.rows.flatten().copied());
        let up = |node, (level, &sibling)| {
            compress.compress(if leaf >> level & 1 == 0 {
                [node, sibling]
            } else {
                [sibling, node]
            })
        };
        assert_eq!(opening.path.iter().enumerate().fold(hash.hash_slice(&row), up), tree.root());
        println!("row {leaf} is {row:?} under the root {:?}", tree.root());
    }
    Ok(())
}
