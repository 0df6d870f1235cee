//! SWIRL's zerocheck.

use warpsum_device::Stream;
use warpsum_field::{
    Ext, Matrix, multilinear::eq_at_index, testing::Inputs, univariate::subgroup_weights,
};
use warpsum_hash::HashField;
use warpsum_rules::{Column, Dag, Node};
use warpsum_zerocheck::{Air, Error, Result, Settings, Trace, prove};

use crate::transcript;

warpsum_field::for_each_field!(
    openings_equal_the_columns_at_the_point_when_slots_spill,
    an_air_that_reads_challenges_or_has_a_huge_degree_is_refused,
);

/// Σ xᵢ·yᵢ, added up forwards, equals the last column, and so does the same sum backwards. Here y
/// is x one row on. Every product stays live between the two, so most of them leave the fast slots.
fn hungry_dag<F: HashField>(terms: usize) -> Dag<F> {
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

fn openings_equal_the_columns_at_the_point_when_slots_spill<F: HashField>() -> Result<()> {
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
        let weights: Vec<Ext<F>> = (0..height).map(weight).collect();
        let open = |column: &[F], on| {
            (0..height).map(|row| weights[row] * column[(row + on) % height]).sum::<Ext<F>>()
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

fn an_air_that_reads_challenges_or_has_a_huge_degree_is_refused<F: HashField>() -> Result<()> {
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
