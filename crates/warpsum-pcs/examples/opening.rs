//! Commits to four multilinear polynomials, and proves their values at one point with WHIR.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Result, Stream};
use warpsum_field::{BabyBear as F, Matrix};
use warpsum_hash::{Poseidon2, Transcript};
use warpsum_pcs::{Scheme, Shape, columns, whir};

fn main() -> Result<()> {
    let (stream, mut transcript) = (Stream::global()?, Transcript::new(Poseidon2::standard()));
    let shape = Shape { log_skip: 0, log_height: 12, log_blowup: 1, log_fold: 4 };
    let matrix =
        Matrix::from_columns(&stream, &F::from_u8(5).powers().collect_n(4 << 12), 1 << 12, 4)?;
    let scheme = Scheme::new(&stream, shape, Poseidon2::standard())?;
    let commitment = scheme.commit(&[&matrix])?;
    transcript.observe(&commitment.root());

    let point = Vec::from_iter((0..shape.log_height).map(|_| transcript.sample_ext()));
    let values = columns::evaluate(&stream, &matrix, &point)?;
    transcript.observe_ext(&values);
    // Too few queries for real use; `warpsum-openvm` takes them from OpenVM's parameters.
    let settings =
        whir::Settings { queries: vec![20, 10], batching_bits: 0, folding_bits: 0, query_bits: 8 };
    let proof = scheme.open(&settings, &[&commitment], &point, &mut transcript)?;
    println!("{} rounds prove the values {values:?}", proof.sumchecks.len());
    Ok(())
}
