//! SP1's zerocheck for a · b = c on 1,000 rows, and LogUp-GKR for a sum of fractions.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::Stream;
use warpsum_field::{Ext, KoalaBear as F, Matrix};
use warpsum_hash::{Poseidon2, Transcript};
use warpsum_rules::{Column, Dag, Node};
use warpsum_zerocheck::{Result, gkr, padded};

fn main() -> Result<()> {
    let (stream, mut transcript) = (Stream::global()?, Transcript::new(Poseidon2::<F>::standard()));
    let [a, b, c] = [0, 1, 2].map(|index| Node::Column(Column { part: 0, index, next: false }));
    let nodes = vec![a, b, c, Node::Mul(0, 1), Node::Sub(3, 2)];
    let air = padded::Air::new(
        &stream,
        "products",
        &Dag { widths: vec![3], nodes, constraints: vec![4], ..Dag::default() },
    )?;
    let rows = Vec::from_iter((0..1000).flat_map(|i| [i, i + 1, i * (i + 1)]).map(F::from_u32));
    let matrix = Matrix::from_rows(&stream, &rows, 1000, 3)?;

    // A real protocol commits to the trace before it draws these.
    let mut draw = |count| Vec::from_iter((0..count).map(|_| transcript.sample_ext()));
    let (alpha, gamma, xi) = (draw(1), draw(3), draw(10));
    let trace = padded::Trace {
        air: &air,
        parts: vec![&matrix],
        public_values: &[],
        challenges: &[],
        constraint_weights: &alpha,
        column_weights: &gamma,
    };
    let proof = padded::prove(&stream, &[trace], Ext::ONE, &xi, |polynomial| {
        transcript.observe_ext(polynomial);
        transcript.sample_ext()
    })?;
    assert_eq!(proof.unsatisfied, None);
    println!("{} rounds end in the columns {:?}", proof.polynomials.len(), proof.openings[0][0]);

    let (ones, denominators) =
        (stream.upload(&[F::ONE; 3])?, stream.upload(&[2, 3, 6].map(Ext::from_u8))?);
    let sum = gkr::prove_sum(
        &stream,
        gkr::Numerators::Base(ones.span()),
        denominators.span(),
        &mut transcript,
    )?;
    println!("1/2 + 1/3 + 1/6 = {}", sum.numerator / sum.denominator);
    Ok(())
}
