//! LogUp-GKR against a tree that is built whole.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::Stream;
use warpsum_field::{
    Ext,
    multilinear::eq,
    testing::Inputs,
    univariate::{LagrangeBasis, dot, evaluate},
};
use warpsum_hash::{HashField, Transcript};
use warpsum_zerocheck::{
    Error, Result,
    gkr::{self, Numerators},
};

use crate::{extension, transcript};

warpsum_field::for_each_field!(
    gkr_claims_equal_those_of_the_whole_tree_at_odd_sizes,
    fractions_that_do_not_cancel_are_an_error,
    any_sum_is_proved_with_numerators_in_either_field,
);

/// `count` fractions in which each is cancelled by another, or is zero.
fn cancelling<F: HashField>(inputs: &mut Inputs, count: usize) -> Vec<(F, Ext<F>)> {
    let half = inputs.elements::<F>(count / 2).into_iter().zip(inputs.challenges(count / 2));
    let half: Vec<(F, Ext<F>)> = half.collect();
    let odd = (count % 2 == 1).then_some((F::ZERO, Ext::NEG_ONE));
    half.iter().copied().chain(odd).chain(half.iter().rev().map(|&(p, q)| (-p, q))).collect()
}

/// Replays a proof as its verifier would, and compares each claim with a tree that is built whole.
fn check_gkr<F: HashField>(
    leaves: Vec<[Ext<F>; 2]>,
    proof: &gkr::Proof<F>,
    transcript: &mut Transcript<F>,
) {
    let add = |[[p0, q0], [p1, q1]]: [[Ext<F>; 2]; 2]| [p0 * q1 + p1 * q0, q0 * q1];
    let parents = |layer: &Vec<[Ext<F>; 2]>| {
        (layer.len() > 2).then(|| layer.as_chunks().0.iter().copied().map(add).collect())
    };
    let layers: Vec<Vec<[Ext<F>; 2]>> = std::iter::successors(Some(leaves), parents).collect();
    assert_eq!(proof.layers.len(), layers.len());

    transcript.observe_ext(&[proof.denominator]);
    let (mut point, mut parent) = (Vec::new(), [proof.numerator, proof.denominator]);
    for (nodes, layer) in layers.iter().rev().zip(&proof.layers) {
        let lambda = if point.is_empty() { Ext::TWO } else { transcript.sample_ext() };
        let (mut claim, mut challenges) = (evaluate(&parent, lambda), Vec::new());
        for &[one, two, three] in &layer.rounds {
            transcript.observe_ext(&[one, two, three]);
            let r = transcript.sample_ext();
            claim = dot(&LagrangeBasis::of_integers(3).weights(r), &[claim - one, one, two, three]);
            challenges.push(r);
        }
        let direct = |side: usize, i| {
            extension(
                nodes[side..].iter().step_by(2).map(|node: &[Ext<F>; 2]| node[i]),
                &challenges,
            )
        };
        assert_eq!(layer.children, [0, 1].map(|side| [0, 1].map(|i: usize| direct(side, i))));
        let weight: Ext<F> = point.iter().zip(&challenges).map(|(&x, &r)| eq(x, r)).product();
        assert_eq!(claim, weight * evaluate(&add(layer.children), lambda));

        transcript.observe_ext(layer.children.as_flattened());
        let mu = transcript.sample_ext();
        parent = [0, 1].map(|i| extension(layer.children.iter().map(|child| child[i]), &[mu]));
        point = [vec![mu], challenges].concat();
    }
    assert_eq!(proof.point, point);
}

fn gkr_claims_equal_those_of_the_whole_tree_at_odd_sizes<F: HashField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(1));
    for count in [1, 2, 3, 7, 255, 256, 1023, 1025, 2049, 4096, 9999, 300_001] {
        let (fractions, padding) = (cancelling::<F>(&mut inputs, count), inputs.challenge());
        let mut proving = transcript();
        proving.observe(&inputs.elements(count % 8));
        let mut verifying = proving.clone();
        let proof = gkr::prove(gkr::Leaves::upload(&stream, &fractions, padding)?, &mut proving)?;
        let mut leaves: Vec<[Ext<F>; 2]> = fractions.iter().map(|&(p, q)| [p.into(), q]).collect();
        leaves.resize((fractions.len() + 1).next_power_of_two(), [Ext::ZERO, padding]);
        check_gkr(leaves, &proof, &mut verifying);
        assert_eq!(proving.sample(), verifying.sample());
    }
    Ok(())
}

fn fractions_that_do_not_cancel_are_an_error<F: HashField>() -> Result<()> {
    let mut fractions = cancelling::<F>(&mut Inputs::new(2), 5000);
    fractions[4321].0 += F::ONE;
    let leaves = gkr::Leaves::upload(&Stream::global()?, &fractions, Ext::TWO)?;
    assert_eq!(gkr::prove(leaves, &mut transcript()), Err(Error::UnbalancedBus));
    Ok(())
}

fn any_sum_is_proved_with_numerators_in_either_field<F: HashField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(4));
    for count in [0, 1, 2, 5, 256, 2048, 5001] {
        let (base, denominators) = (inputs.elements::<F>(count), inputs.challenges::<F>(count));
        let (lifted, full) =
            (Vec::from_iter(base.iter().map(|&p| Ext::from(p))), inputs.challenges(count));
        let uploaded =
            (stream.upload(&base)?, stream.upload(&full)?, stream.upload(&denominators)?);
        for (given, numerators) in [
            (Numerators::Base(uploaded.0.span()), lifted),
            (Numerators::Extension(uploaded.1.span()), full),
        ] {
            let proof = gkr::prove_sum(&stream, given, uploaded.2.span(), &mut transcript())?;
            let mut leaves =
                Vec::from_iter(numerators.into_iter().zip(&denominators).map(|(p, &q)| [p, q]));
            assert_eq!(
                proof.numerator / proof.denominator,
                leaves.iter().map(|&[p, q]| p / q).sum()
            );
            leaves.resize(count.next_power_of_two().max(2), [Ext::ZERO, Ext::ONE]);
            check_gkr(leaves, &proof, &mut transcript());
        }
        let one_more = stream.zeros(count + 1)?;
        let proof = gkr::prove_sum(
            &stream,
            Numerators::Base(one_more.span()),
            uploaded.2.span(),
            &mut transcript(),
        );
        assert!(matches!(proof, Err(Error::Device(_))));
    }
    Ok(())
}
