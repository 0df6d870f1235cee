//! The provers against direct formulas, on the device that `WARPSUM_DEVICE` names. Whole proofs are
//! compared with OpenVM's in `warpsum-openvm`.

use p3_baby_bear::BabyBear as F;
use p3_field::PrimeCharacteristicRing;
use warpsum_device::Stream;
use warpsum_field::{
    Matrix,
    multilinear::{eq, eq_at_index},
    testing::Inputs,
    univariate::{LagrangeBasis, dot, evaluate, subgroup_weights},
};
use warpsum_hash::{Poseidon2, Transcript};
use warpsum_rules::{Column, Dag, Node};
use warpsum_zerocheck::{Air, Error, Result, Settings, Trace, gkr, prove};

type Ext = warpsum_field::Ext<F>;

fn transcript() -> Transcript<F> {
    Transcript::new(Poseidon2::standard())
}

/// The multilinear extension of `values` at `point`.
fn extension(values: impl Iterator<Item = Ext>, point: &[Ext]) -> Ext {
    let fold =
        |values: Vec<Ext>, &r: &Ext| values.chunks(2).map(|p| p[0] + (p[1] - p[0]) * r).collect();
    point.iter().fold(values.collect(), fold)[0]
}

/// `count` fractions in which each is cancelled by another, or is zero.
fn cancelling(inputs: &mut Inputs, count: usize) -> Vec<(F, Ext)> {
    let half = inputs.elements::<F>(count / 2).into_iter().zip(inputs.challenges(count / 2));
    let half: Vec<(F, Ext)> = half.collect();
    let odd = (count % 2 == 1).then_some((F::ZERO, Ext::NEG_ONE));
    half.iter().copied().chain(odd).chain(half.iter().rev().map(|&(p, q)| (-p, q))).collect()
}

/// Replays a proof as its verifier would, and compares each claim with a tree that is built whole.
fn check_gkr(
    fractions: &[(F, Ext)],
    padding: Ext,
    proof: &gkr::Proof<F>,
    transcript: &mut Transcript<F>,
) {
    let mut leaves: Vec<[Ext; 2]> = fractions.iter().map(|&(p, q)| [p.into(), q]).collect();
    leaves.resize((fractions.len() + 1).next_power_of_two(), [Ext::ZERO, padding]);
    let add = |[[p0, q0], [p1, q1]]: [[Ext; 2]; 2]| [p0 * q1 + p1 * q0, q0 * q1];
    let parents = |layer: &Vec<[Ext; 2]>| {
        (layer.len() > 2).then(|| layer.as_chunks().0.iter().copied().map(add).collect())
    };
    let layers: Vec<Vec<[Ext; 2]>> = std::iter::successors(Some(leaves), parents).collect();
    assert_eq!(proof.layers.len(), layers.len());

    transcript.observe_ext(&[proof.denominator]);
    let (mut point, mut parent) = (Vec::new(), [Ext::ZERO, proof.denominator]);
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
            extension(nodes[side..].iter().step_by(2).map(|node: &[Ext; 2]| node[i]), &challenges)
        };
        assert_eq!(layer.children, [0, 1].map(|side| [0, 1].map(|i: usize| direct(side, i))));
        let weight: Ext = point.iter().zip(&challenges).map(|(&x, &r)| eq(x, r)).product();
        assert_eq!(claim, weight * evaluate(&add(layer.children), lambda));

        transcript.observe_ext(layer.children.as_flattened());
        let mu = transcript.sample_ext();
        parent = [0, 1].map(|i| extension(layer.children.iter().map(|child| child[i]), &[mu]));
        point = [vec![mu], challenges].concat();
    }
    assert_eq!(proof.point, point);
}

#[test]
fn gkr_claims_equal_those_of_the_whole_tree_at_odd_sizes() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(1));
    for count in [1, 2, 3, 7, 255, 256, 1023, 1025, 2049, 4096, 9999, 300_001] {
        let (fractions, padding) = (cancelling(&mut inputs, count), inputs.challenge());
        let mut proving = transcript();
        proving.observe(&inputs.elements(count % 8));
        let mut verifying = proving.clone();
        let proof = gkr::prove(gkr::Leaves::upload(&stream, &fractions, padding)?, &mut proving)?;
        check_gkr(&fractions, padding, &proof, &mut verifying);
        assert_eq!(proving.sample(), verifying.sample());
    }
    Ok(())
}

#[test]
fn fractions_that_do_not_cancel_are_an_error() -> Result<()> {
    let mut fractions = cancelling(&mut Inputs::new(2), 5000);
    fractions[4321].0 += F::ONE;
    let leaves = gkr::Leaves::upload(&Stream::global()?, &fractions, Ext::TWO)?;
    assert_eq!(gkr::prove(leaves, &mut transcript()), Err(Error::UnbalancedBus));
    Ok(())
}

/// Σ xᵢ·yᵢ, added up forwards, equals the last column, and so does the same sum backwards. Here y
/// is x one row on. Every product stays live between the two, so most of them leave the fast slots.
fn hungry_dag(terms: usize) -> Dag<F> {
    let mut dag = Dag { widths: vec![terms + 1], ..Dag::default() };
    let mut push = |node| {
        dag.nodes.push(node);
        dag.nodes.len() - 1
    };
    let cell = |index, next| Node::Column(Column { part: 0, index, next });
    let total = push(cell(terms, false));
    let mut product = |i| {
        let factors = [false, true].map(|next| push(cell(i, next)));
        push(Node::Mul(factors[0], factors[1]))
    };
    let products: Vec<usize> = (0..terms).map(&mut product).collect();
    let forwards = products.iter().fold(total, |rest, &product| push(Node::Sub(rest, product)));
    let backwards = products.iter().rfold(total, |rest, &product| push(Node::Sub(rest, product)));
    Dag { constraints: vec![forwards, backwards], ..dag }
}

#[test]
fn openings_equal_the_columns_at_the_point_when_slots_spill() -> Result<()> {
    const TERMS: usize = 40;
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(3));
    for (log_skip, log_height) in [(0, 0), (0, 5), (2, 2), (4, 13)] {
        let height = 1 << log_height;
        let mut columns: Vec<Vec<F>> = (0..TERMS).map(|_| inputs.elements(height)).collect();
        let total = |row: usize| {
            columns.iter().map(|column| column[row] * column[(row + 1) % height]).sum()
        };
        columns.push((0..height).map(total).collect());

        let air = Air::new(&stream, "hungry", &hungry_dag(TERMS), log_skip)?;
        let settings = Settings { log_skip, degree: 2, grinding_bits: 0 };
        let prove = |columns: &[Vec<F>]| {
            let matrix = Matrix::from_columns(&stream, &columns.concat(), height, TERMS + 1)?;
            prove(
                &stream,
                settings,
                &[Trace { air: &air, parts: vec![&matrix], public_values: &[] }],
                &mut transcript(),
            )
        };
        let proof = prove(&columns)?;
        let within = subgroup_weights(log_skip, proof.point[0]);
        let weight = |row: usize| {
            within[row % within.len()] * eq_at_index(&proof.point[1..], row >> log_skip)
        };
        let weights: Vec<Ext> = (0..height).map(weight).collect();
        let open = |column: &[F], on| {
            (0..height).map(|row| weights[row] * column[(row + on) % height]).sum::<Ext>()
        };
        assert_eq!(
            proof.openings,
            [[Vec::from_iter(columns.iter().flat_map(|c| [open(c, 0), open(c, 1)]))]]
        );

        columns[TERMS][height / 3] += F::ONE;
        assert_eq!(prove(&columns), Err(Error::Unsatisfied { air: "hungry".into() }));
    }
    Ok(())
}

#[test]
fn an_air_that_reads_challenges_or_has_a_huge_degree_is_refused() -> Result<()> {
    let stream = Stream::global()?;
    let error = |dag: Dag<F>| Air::new(&stream, "odd", &dag, 2).map(drop).unwrap_err().to_string();
    assert!(error(Dag { challenges: 1, ..Dag::default() }).contains("reads challenges"));
    let squares = (0..80).map(|node| Node::Mul(node, node));
    let nodes = [Node::Column(Column { part: 0, index: 0, next: false })]
        .into_iter()
        .chain(squares)
        .collect();
    assert!(
        error(Dag { widths: vec![1], nodes, constraints: vec![80], ..Dag::default() })
            .contains("the limit is 16")
    );
    Ok(())
}
