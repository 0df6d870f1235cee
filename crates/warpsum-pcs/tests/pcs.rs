//! The commitment against Plonky3 and direct formulas, on the device that `WARPSUM_DEVICE` names.
//! Whole proofs are compared with OpenVM's in `warpsum-openvm`.

use p3_dft::{Radix2Bowers, TwoAdicSubgroupDft};
use p3_field::PrimeCharacteristicRing;
use p3_util::reverse_slice_index_bits;
use warpsum_device::{Error, Result, Stream};
use warpsum_field::{
    Ext, Matrix,
    multilinear::eq_at_index,
    testing::Inputs,
    univariate::{LagrangeBasis, dot},
};
use warpsum_hash::{HashField, MerkleTree, Poseidon2, Transcript};
use warpsum_pcs::{Basis, InnerProduct, Round, Scheme, Shape, reduction::Claimed, whir};

warpsum_field::for_each_field!(
    roots_openings_and_the_final_polynomial_follow_their_definitions_at_every_skip,
    both_bases_give_the_messages_of_the_direct_sumcheck,
    matrices_that_do_not_stack_are_refused,
);

/// Each entry becomes the sum of those whose indices are subsets of its own.
fn subset_sums<T: PrimeCharacteristicRing + Copy>(values: &[T]) -> Vec<T> {
    (0..values.len())
        .map(|set| (0..=set).filter(|i| i & !set == 0).map(|i| values[i]).sum())
        .collect()
}

type Messages<F> = Vec<Vec<F>>;

/// Matrices of mixed heights, and the message of each stacked column by the definition.
fn matrices_and_messages<F: HashField>(
    stream: &Stream,
    shape: Shape,
) -> Result<(Vec<Matrix<F>>, Messages<F>)> {
    let (mut inputs, mut matrices, mut stacked) =
        (Inputs::new(shape.log_skip as u64), Vec::new(), Vec::new());
    let run = 1 << shape.log_skip;
    for (height, width) in [(1 << shape.log_height, 9), (64, 3), (64, 1), (8, 21), (2, 5), (1, 3)] {
        let cells = inputs.elements(height * width);
        matrices.push(Matrix::from_columns(stream, &cells, height, width)?);
        for cell in cells {
            stacked.push(cell);
            stacked.resize(stacked.len() + (run / height).saturating_sub(1), F::ZERO);
        }
    }
    stacked.resize(stacked.len().next_multiple_of(1 << shape.log_height), F::ZERO);
    let message = |column: &[F]| {
        column.chunks(run).flat_map(|run| subset_sums(&Radix2Bowers.idft(run.to_vec()))).collect()
    };
    Ok((matrices, stacked.chunks(1 << shape.log_height).map(message).collect()))
}

fn roots_openings_and_the_final_polynomial_follow_their_definitions_at_every_skip<F: HashField>()
-> Result<()> {
    let stream = Stream::global()?;
    for log_skip in 0..=6 {
        let shape = Shape { log_skip, log_height: 9, log_blowup: 1 + log_skip % 3, log_fold: 3 };
        let (matrices, messages) = matrices_and_messages(&stream, shape)?;
        let scheme = Scheme::new(&stream, shape, Poseidon2::standard())?;
        let commitment = scheme.commit(&Vec::from_iter(&matrices))?;

        let rows = 1 << (shape.log_height + shape.log_blowup);
        let encode = |message: &Vec<F>| {
            let mut codeword =
                Radix2Bowers.dft([message.clone(), vec![F::ZERO; rows - message.len()]].concat());
            reverse_slice_index_bits(&mut codeword);
            codeword
        };
        let codewords = Vec::from_iter(messages.iter().flat_map(encode));
        let codewords = Matrix::from_columns(&stream, &codewords, rows, messages.len())?;
        assert_eq!(
            commitment.root(),
            MerkleTree::new(&stream, &Poseidon2::standard(), codewords, 3)?.root()
        );

        let mut transcript = Transcript::new(Poseidon2::standard());
        let claimed = Claimed {
            commitment: &commitment,
            rotates: vec![true, false, true, false, true, true],
        };
        let reduced = scheme.reduce(
            &[claimed],
            &Inputs::new(9).challenges(10 - log_skip),
            &mut transcript,
        )?;
        let at_point = |message: &Vec<F>| {
            (0..).zip(message).map(|(i, &c)| eq_at_index(&reduced.point, i) * c).sum()
        };
        assert_eq!(reduced.openings, [messages.iter().map(at_point).collect::<Vec<Ext<F>>>()]);

        // With one round, the final polynomial is the batched message with three variables bound.
        let settings =
            whir::Settings { queries: vec![3], batching_bits: 0, folding_bits: 0, query_bits: 0 };
        let opened =
            scheme.open(&settings, &[&commitment], &reduced.point, &mut transcript.clone())?;
        let mu = transcript.sample_ext();
        let batched =
            |i| messages.iter().zip(mu.powers()).map(|(message, power)| power * message[i]).sum();
        let mut coefficients: Vec<Ext<F>> = (0..1 << shape.log_height).map(batched).collect();
        for message in &opened.sumchecks {
            transcript.observe_ext(message);
            let alpha = transcript.sample_ext();
            coefficients = coefficients.chunks(2).map(|pair| pair[0] + alpha * pair[1]).collect();
        }
        assert_eq!(opened.final_polynomial, coefficients);
    }
    Ok(())
}

fn both_bases_give_the_messages_of_the_direct_sumcheck<F: HashField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(1));
    let (coefficients, mut w) =
        (inputs.extension_elements::<F>(1 << 10), inputs.extension_elements::<F>(1 << 10));
    let mut f = subset_sums(&coefficients);
    let reversed = |values: &[Ext<F>]| Vec::from_iter(values.iter().rev().copied());
    let dual = reversed(&subset_sums(&reversed(&w)));
    let mut products = [
        InnerProduct::new(Basis::Values, stream.upload(&f)?, stream.upload(&w)?)?,
        InnerProduct::new(
            Basis::Coefficients,
            stream.upload(&coefficients)?,
            stream.upload(&dual)?,
        )?,
    ];
    let bind = |table: &[Ext<F>], x| {
        Vec::from_iter(
            table.chunks(2).map(|pair| dot(&LagrangeBasis::of_integers(1).weights(x), pair)),
        )
    };
    let mut transcript = Transcript::new(Poseidon2::standard());
    for (count, bits) in [(3, 0), (0, 0), (1, 6), (6, 2)] {
        let mut transcripts = [transcript.clone(), transcript.clone()];
        let mut expected = Vec::new();
        for _ in 0..count {
            let message = [Ext::ONE, Ext::TWO].map(|x| dot(&bind(&f, x), &bind(&w, x)));
            transcript.observe_ext(&message);
            let (witness, challenge) = (transcript.grind(&stream, bits)?, transcript.sample_ext());
            (f, w) = (bind(&f, challenge), bind(&w, challenge));
            expected.push(Round { message, witness, challenge });
        }
        for (product, own) in products.iter_mut().zip(&mut transcripts) {
            assert_eq!(product.prove(count, bits, own)?, expected);
            assert_eq!(own.sample(), transcript.clone().sample());
        }
    }
    for product in &mut products {
        assert_eq!(stream.download(product.f())?, f);
        assert!(matches!(product.prove(1, 0, &mut transcript), Err(Error::Shape(_))));
    }
    Ok(())
}

fn matrices_that_do_not_stack_are_refused<F: HashField>() -> Result<()> {
    let stream = Stream::global()?;
    let shape = Shape { log_skip: 1, log_height: 4, log_blowup: 1, log_fold: 2 };
    let scheme = Scheme::<F>::new(&stream, shape, Poseidon2::standard())?;
    for heights in [&[][..], &[32], &[6], &[0], &[4, 8]] {
        let matrices = heights.iter().map(|&height| Matrix::new(stream.zeros(height)?, height, 1));
        let matrices = matrices.collect::<Result<Vec<_>>>()?;
        assert!(
            matches!(scheme.commit(&Vec::from_iter(&matrices)), Err(Error::Shape(_))),
            "{heights:?}"
        );
    }
    Ok(())
}
