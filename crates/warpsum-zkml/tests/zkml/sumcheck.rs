//! The building blocks, against polynomials evaluated by their definition.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::Stream;
use warpsum_field::{Matrix, multilinear::eq_at_index, testing::Inputs};
use warpsum_hash::Poseidon2;
use warpsum_zkml::{
    Ext, F, Transcript,
    sumcheck::{Claim, Point, Products},
};

use crate::{Result, assert_says};

fn variables(len: usize) -> usize {
    len.next_power_of_two().ilog2() as usize
}

/// `values` has these dimensions, from the one that runs fastest.
fn evaluate(values: &[F], dimensions: &[usize], point: &[Ext]) -> Ext {
    let padded = |mut index: usize| {
        let mut bits = 0;
        dimensions.iter().fold(0, |place, &size| {
            let place = place | (index % size) << bits;
            (index, bits) = (index / size, bits + variables(size));
            place
        })
    };
    assert_eq!(point.len(), dimensions.iter().map(|&size| variables(size)).sum::<usize>());
    values.iter().enumerate().map(|(index, &value)| eq_at_index(point, padded(index)) * value).sum()
}

#[test]
fn a_true_claim_reduces_to_true_claims_and_a_false_one_is_rejected() -> Result {
    let (stream, mut random) = (Stream::global()?, Inputs::new(0));
    let transcript = || Transcript::new(Poseidon2::standard());
    for [layers, rows, inner, columns] in
        [[1, 1, 1, 1], [1, 1, 1001, 1], [5, 1, 37, 1], [1, 6, 64, 3], [3, 5, 9, 7]]
    {
        let [x, w, bias] =
            [rows * inner, columns * inner, columns].map(|len| random.elements::<F>(layers * len));
        let matrix = |values: &[F], height| {
            Matrix::from_columns(&stream, values, height, values.len() / height)
        };
        let (xs, ws, biases) = (matrix(&x, inner)?, matrix(&w, inner)?, matrix(&bias, columns)?);
        let products = match [layers, rows * columns] {
            [1, 1] => Products::inner(&xs, &ws),
            [_, 1] => Products::stacked(&xs, &ws, Some(&biases)),
            _ => Products::layers(layers, &xs, &ws, Some(&biases)),
        }?;
        let shape = products.shape();
        let entry = |index: usize| {
            let (row, output) =
                (index / columns, index / columns / rows * columns + index % columns);
            let sum: F = (0..inner).map(|k| x[row * inner + k] * w[output * inner + k]).sum();
            sum + if shape.has_bias { bias[output] } else { F::ZERO }
        };
        let y = Vec::from_iter((0..layers * rows * columns).map(entry));

        let [mut layer, row, column] =
            [layers, rows, columns].map(|size| random.challenges(variables(size)));
        // Some layers then have no weight.
        layer.iter_mut().take(1).for_each(|coordinate| *coordinate = Ext::ZERO);
        let value = evaluate(&y, &[columns, rows, layers], &[&column[..], &row, &layer].concat());
        let at = Point { layer, row, column };
        let (proof, claims) = products.prove(&stream, &at, &mut transcript())?;
        assert_eq!(proof.verify(shape, &at, value, &mut transcript())?, claims);
        let holds = |Claim { point, value }: &Claim, values, sizes: &[usize]| {
            evaluate(values, sizes, point) == *value
        };
        assert!(
            holds(&claims.x, &x, &[inner, rows, layers])
                && holds(&claims.w, &w, &[inner, columns, layers])
        );
        assert_eq!(
            claims.bias.map(|claim| holds(&claim, &bias, &[columns, layers])),
            shape.has_bias.then_some(true)
        );
        assert_says(proof.verify(shape, &at, value + Ext::ONE, &mut transcript()), &["false"]);
    }
    Ok(())
}

#[test]
fn tables_and_points_of_other_shapes_are_errors() -> Result {
    let stream = Stream::global()?;
    let [short, long] = [2, 3].map(|len| Matrix::from_columns(&stream, &vec![F::ONE; len], len, 1));
    let (short, long) = (short?, long?);
    assert_says(Products::inner(&short, &long), &["cannot make 1 layers"]);
    assert_says(Products::layers(0, &short, &short, None), &["cannot make 0 layers"]);
    let at = Point { row: vec![Ext::ONE], ..Point::default() };
    let proved = Products::inner(&short, &short)?.prove(
        &stream,
        &at,
        &mut Transcript::new(Poseidon2::standard()),
    );
    assert_says(proved, &["the point does not fit"]);
    Ok(())
}
