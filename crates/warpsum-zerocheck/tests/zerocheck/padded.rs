//! SP1's zerocheck against a direct walk of the DAG over every row, the padding included.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Compilation, Device, DeviceChoice, Stream};
use warpsum_field::{
    Ext, Matrix,
    multilinear::{eq, eq_values},
    testing::Inputs,
    univariate::{dot, evaluate},
};
use warpsum_hash::HashField;
use warpsum_rules::{Column, Dag, Input, Node, Selector};
use warpsum_zerocheck::{
    Result,
    padded::{Air, Rounds, Trace, prove},
};

warpsum_field::for_each_field!(
    each_round_sums_the_lines_of_any_rows_at_odd_even_and_tiny_heights,
    generated_kernels_give_the_same_sums,
    the_messages_are_those_of_the_direct_sumcheck,
    a_broken_row_is_traced_to_its_air,
    what_does_not_fit_is_an_error_that_says_so,
);

type Rows<F> = Vec<Vec<Ext<F>>>;

/// Three free columns, and a second part with a column that each constraint sets. The constraints
/// have every degree, read a public value and challenges, and are not zero on a row of zeros.
struct Example<F: HashField> {
    dag: Dag<F>,
    air: Air<F>,
    rows: Vec<Vec<F>>,
    parts: Vec<Matrix<F>>,
    public_values: Vec<F>,
    challenges: Vec<Ext<F>>,
    weights: [Vec<Ext<F>>; 2],
}

fn cell<F>(part: usize, index: usize) -> Node<F> {
    Node::Column(Column { part, index, next: false })
}

impl<F: HashField> Example<F> {
    fn new(stream: &Stream, height: usize, broken: bool) -> Result<Self> {
        use Node::*;
        let mut nodes =
            vec![cell(0, 0), cell(0, 1), cell(0, 2), cell(1, 0), cell(1, 1), cell(1, 2)];
        nodes.extend([Public(0), Constant(F::from_u8(7)), Challenge(0), Challenge(1)]);
        nodes.extend([Add(0, 6), Sub(1, 7), Mul(10, 11), Neg(2), Mul(12, 13), Add(14, 7)]);
        nodes.extend([Sub(10, 3), Sub(12, 4), Sub(5, 15)]);
        nodes.extend([Mul(8, 9), Sub(0, 19), Mul(20, 17), Neg(21), Mul(22, 8)]);
        let constraints = vec![18, 16, 23, 17, 16];
        let dag = Dag {
            widths: vec![3, 3],
            public_values: 1,
            challenges: 2,
            nodes,
            constraints,
            ..Dag::default()
        };

        let mut inputs = Inputs::new(height as u64);
        let (public, seven) = (F::from_usize(height + 11), F::from_u8(7));
        let row = |_| {
            let free = inputs.elements::<F>(3);
            let (shifted, product) = (free[0] + public, (free[0] + public) * (free[1] - seven));
            let set = if broken {
                inputs.elements(3)
            } else {
                vec![shifted, product, seven - product * free[2]]
            };
            [free, set].concat()
        };
        let rows = Vec::from_iter((0..height).map(row));
        let part = |first: usize| {
            let values =
                Vec::from_iter(rows.iter().flat_map(|row| &row[first..first + 3]).copied());
            Matrix::from_rows(stream, &values, height, 3)
        };
        Ok(Self {
            air: Air::new(stream, &format!("of{height}"), &dag)?,
            parts: vec![part(0)?, part(3)?],
            public_values: vec![public],
            challenges: inputs.challenges(2),
            weights: [inputs.challenges(5), inputs.challenges(6)],
            dag,
            rows,
        })
    }

    fn trace(&self) -> Trace<'_, F> {
        Trace {
            air: &self.air,
            parts: self.parts.iter().collect(),
            public_values: &self.public_values,
            challenges: &self.challenges,
            constraint_weights: &self.weights[0],
            column_weights: &self.weights[1],
        }
    }

    /// Each row with one more cell, which is one on real rows.
    fn lifted(&self) -> Rows<F> {
        self.rows
            .iter()
            .map(|row| row.iter().chain([&F::ONE]).map(|&x| Ext::from(x)).collect())
            .collect()
    }

    fn constraints(&self, row: &[Ext<F>]) -> Ext<F> {
        let input = |input| match input {
            Input::Column(Column { part, index, .. }) => row[3 * part + index],
            Input::Selector(_) => unreachable!(),
        };
        let values = self.dag.evaluate(input, &self.public_values, &self.challenges);
        dot(
            &self.weights[0],
            &Vec::from_iter(self.dag.constraints.iter().map(|&node| values[node])),
        )
    }
}

fn folded<F: HashField>(rows: &Rows<F>, r: Ext<F>) -> Rows<F> {
    let line = |pair: &[Vec<Ext<F>>], i: usize| {
        pair[0][i] + (pair.get(1).map_or(Ext::ZERO, |row| row[i]) - pair[0][i]) * r
    };
    rows.chunks(2).map(|pair| (0..7).map(|i| line(pair, i)).collect()).collect()
}

fn openings<F: HashField>(tables: &[Rows<F>]) -> Vec<Vec<Vec<Ext<F>>>> {
    let zeros = vec![Ext::ZERO; 6];
    tables
        .iter()
        .map(|rows| rows.first().unwrap_or(&zeros)[..6].chunks(3).map(<[_]>::to_vec).collect())
        .collect()
}

fn check_rounds<F: HashField>(stream: &Stream, heights: &[usize]) -> Result<Vec<Example<F>>> {
    let examples = heights
        .iter()
        .map(|&height| Example::new(stream, height, true))
        .collect::<Result<Vec<_>>>()?;
    let (mut tables, mut inputs) =
        (Vec::from_iter(examples.iter().map(Example::lifted)), Inputs::new(1));
    let mut rounds = Rounds::new(stream, &Vec::from_iter(examples.iter().map(Example::trace)))?;
    for round in 0..12 {
        let eq = inputs.challenges::<F>(1 << (11 - round));
        let sum = |example: &Example<F>, rows: &Rows<F>, t: u8| {
            let counted = F::from_bool(round > 0 || t > 0);
            let value =
                |row: Vec<_>| example.constraints(&row) * counted + dot(&example.weights[1], &row);
            dot(&eq, &Vec::from_iter(folded(rows, Ext::from_u8(t)).into_iter().map(value)))
        };
        let expected = examples
            .iter()
            .zip(&tables)
            .map(|(example, rows)| [0, 2, 4].map(|t| sum(example, rows, t)));
        assert_eq!(
            rounds.sums(stream.upload(&eq)?.span())?,
            Vec::from_iter(expected),
            "round {round}"
        );
        let r = inputs.challenge();
        rounds.fold(r)?;
        tables = tables.iter().map(|rows| folded(rows, r)).collect();
    }
    assert_eq!(rounds.openings()?, openings(&tables));
    drop(rounds);
    Ok(examples)
}

fn each_round_sums_the_lines_of_any_rows_at_odd_even_and_tiny_heights<F: HashField>() -> Result<()>
{
    check_rounds::<F>(&Stream::global()?, &[5, 0, 1, 2, 3, 4, 4096, 130, 777, 0]).map(drop)
}

fn generated_kernels_give_the_same_sums<F: HashField>() -> Result<()> {
    let device = Device::open(DeviceChoice::from_env()?)?;
    device.set_compilation(Compilation::Eager);
    let examples = check_rounds::<F>(&device.stream()?, &[4, 1000, 333])?;
    assert!(examples.iter().all(|example| example.air.is_generated()));
    Ok(())
}

fn the_messages_are_those_of_the_direct_sumcheck<F: HashField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(2));
    let cases: [(usize, &[usize]); 5] =
        [(1, &[2, 1, 0]), (2, &[3, 4]), (7, &[5, 0, 1]), (9, &[512, 6, 333, 256]), (3, &[])];
    for (variables, heights) in cases {
        let examples = heights
            .iter()
            .map(|&height| Example::new(&stream, height, false))
            .collect::<Result<Vec<_>>>()?;
        let (lambda, mut xi) = (inputs.challenge::<F>(), inputs.challenges::<F>(variables));
        xi.iter_mut().skip(4).zip([Ext::ZERO, Ext::ONE]).for_each(|(xi, special)| *xi = special);
        let traces = Vec::from_iter(examples.iter().map(Example::trace));
        let proof = prove(&stream, &traces, lambda, &xi, |_| inputs.challenge())?;
        assert_eq!((proof.unsatisfied, proof.polynomials.len()), (None, variables));

        let (mut tables, mut claim) =
            (Vec::from_iter(examples.iter().map(Example::lifted)), proof.claim);
        for (round, (polynomial, &r)) in proof.polynomials.iter().zip(&proof.point).enumerate() {
            let bound: Ext<F> = (0..round).map(|i| eq(xi[i], proof.point[i])).product();
            let direct = |t| {
                let sums = examples.iter().zip(&tables).map(|(example, rows)| {
                    let on_zeros = example.constraints(&[Ext::ZERO; 6]);
                    let value = |row: Vec<_>| {
                        example.constraints(&row) - on_zeros * (Ext::ONE - row[6])
                            + dot(&example.weights[1], &row)
                    };
                    dot(
                        &eq_values(&xi[round + 1..]),
                        &Vec::from_iter(folded(rows, t).into_iter().map(value)),
                    )
                });
                bound * eq(xi[round], t) * sums.fold(Ext::ZERO, |total, sum| total * lambda + sum)
            };
            assert_eq!(direct(Ext::ZERO) + direct(Ext::ONE), claim);
            claim = direct(r);
            assert_eq!(evaluate(polynomial, r), claim, "round {round} of {heights:?}");
            tables = tables.iter().map(|rows| folded(rows, r)).collect();
        }
        assert_eq!((proof.value, proof.openings), (claim, openings(&tables)));
    }
    Ok(())
}

fn a_broken_row_is_traced_to_its_air<F: HashField>() -> Result<()> {
    let (stream, mut inputs) = (Stream::global()?, Inputs::new(3));
    // The first is tall enough that a thread takes several quads.
    let examples = [Example::<F>::new(&stream, 140_001, false)?, Example::new(&stream, 1, true)?];
    let (traces, xi) = (examples.each_ref().map(Example::trace), inputs.challenges(20));
    assert_eq!(
        prove(&stream, &traces, Ext::TWO, &xi, |_| inputs.challenge())?.unsatisfied,
        Some(1)
    );
    Ok(())
}

fn what_does_not_fit_is_an_error_that_says_so<F: HashField>() -> Result<()> {
    let stream = Stream::global()?;
    let says = |result: Result<()>, cause: &str| {
        assert!(result.clone().unwrap_err().to_string().contains(cause), "{result:?}")
    };
    let air = |nodes: Vec<Node<F>>| {
        let dag =
            Dag { widths: vec![2], constraints: vec![nodes.len() - 1], nodes, ..Dag::default() };
        Air::new(&stream, "odd", &dag).map(drop)
    };
    says(air(vec![cell(0, 2)]), "column 2 of part 0");
    says(air(vec![Node::Selector(Selector::First)]), "reads a selector");
    says(air(vec![cell(0, 0), Node::Mul(0, 0), Node::Mul(1, 1)]), "degree 4");

    let (example, other) =
        (Example::<F>::new(&stream, 9, false)?, Example::<F>::new(&stream, 8, false)?);
    let rounds = |trace| Rounds::new(&stream, &[trace]);
    says(
        rounds(Trace { parts: vec![&example.parts[0], &other.parts[1]], ..example.trace() })
            .map(drop),
        "[8, 3]",
    );
    says(rounds(Trace { column_weights: &[], ..example.trace() }).map(drop), "0 column weights");
    says(rounds(example.trace())?.sums(stream.zeros(4)?.span()).map(drop), "does not cover 5");
    says(rounds(example.trace())?.openings().map(drop), "not yet folded");
    says(
        prove(&stream, &[example.trace()], Ext::ONE, &[Ext::TWO; 3], |_| Ext::ONE).map(drop),
        "does not fit 3",
    );
    Ok(())
}
