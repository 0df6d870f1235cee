//! An AIR, compiled once for the padded protocol.

use itertools::Itertools;
use p3_field::{BasedVectorSpace, PrimeCharacteristicRing};
use warpsum_device::{Stream, ensure_shape};
use warpsum_field::{DeviceField, Ext};
use warpsum_rules::{Column, Dag, Input, Interaction, Node, Program};

use super::{Trace, challenges};
use crate::{
    Result,
    air::inputs_with_openings,
    evaluator::Evaluator,
    plan::{LINE, Protocol, group_of},
};

/// An AIR's rules on a device, ready for any number of proofs.
pub struct Air<F> {
    pub(super) sums: Evaluator<F>,
    /// Without challenges. Each column is the count of an interaction, so it is a term of its own.
    pub(super) dag: Dag<F>,
    /// For each constraint of `dag`: the caller's that it is part of, and its power of X.
    origins: Vec<(usize, usize)>,
    pub(super) counts: Counts,
    /// For each part, the positions of its columns among the program's inputs.
    pub(super) opened: Vec<Vec<usize>>,
}

/// As the caller's DAG has them, before its challenges are split.
#[derive(Clone, Copy)]
pub(super) struct Counts {
    pub(super) public_values: usize,
    pub(super) challenges: usize,
    pub(super) constraints: usize,
}

impl<F: DeviceField> Air<F> {
    /// Compiles the constraints of `dag`, and leaves its interactions to [GKR](crate::gkr). They may
    /// read challenges, but no selector and no next row. Errors call the AIR by `name`.
    pub fn new(stream: &Stream, name: &str, dag: &Dag<F>) -> Result<Self> {
        dag.validate()?;
        ensure_shape!(dag.columns() > 0, "{name} has no columns");
        let (challenges, constraints) = (dag.challenges, dag.constraints.len());
        let counts = Counts { public_values: dag.public_values, challenges, constraints };
        let (mut dag, origins) = challenges::split(dag)?;
        for (part, &width) in dag.widths.iter().enumerate() {
            for index in 0..width {
                dag.interactions.push(Interaction {
                    bus: 0,
                    count: dag.nodes.len(),
                    message: Vec::new(),
                });
                dag.nodes.push(Node::Column(Column { part, index, next: false }));
            }
        }

        let program = Program::compile(&dag)?;
        let is_local = |input: &Input| matches!(input, Input::Column(column) if !column.next);
        ensure_shape!(
            program.inputs().iter().all(is_local),
            "{name} reads a selector or the next row, which this protocol does not have"
        );
        let degree = program.degree();
        ensure_shape!(degree < LINE, "{name} has degree {degree}; the limit is {}", LINE - 1);
        let (_, opened) = inputs_with_openings(program.inputs(), &dag.widths, false);
        Ok(Self {
            sums: Evaluator::new(stream, name, program, Protocol::Padded)?,
            dag,
            origins,
            counts,
            opened,
        })
    }

    /// Whether rounds now use generated kernels for this AIR where those are faster.
    pub fn is_generated(&self) -> bool {
        self.sums.is_generated()
    }

    /// The number of columns, each of which is one input.
    pub(super) fn inputs(&self) -> usize {
        self.sums.program.inputs().len()
    }

    /// The weight of each term, times `factor`.
    pub(super) fn term_weights(&self, trace: &Trace<'_, F>, factor: Ext<F>) -> Vec<Ext<F>> {
        let power_of_x = |k| {
            <Ext<F> as BasedVectorSpace<F>>::from_basis_coefficients_fn(|i| F::from_bool(i == k))
        };
        let factors = [0, 1, 2, 3].map(|k| power_of_x(k) * factor);
        let constraints =
            self.origins.iter().map(|&(index, k)| trace.constraint_weights[index] * factors[k]);
        let columns = trace.column_weights.iter().map(|&weight| weight * factor);
        self.sums.program.term_weights(&constraints.collect_vec(), &columns.collect_vec(), &[])
    }

    /// Each group's weighted terms on a row of zeros.
    pub(super) fn on_zeros(&self, public_values: &[F], weights: &[Ext<F>]) -> [Ext<F>; LINE] {
        let (program, values) =
            (&self.sums.program, self.dag.evaluate(|_| F::ZERO, public_values, &[]));
        let mut sums = [Ext::ZERO; LINE];
        for class in program.classes() {
            let Some(group) = group_of(class) else { continue };
            let terms =
                class.terms.clone().map(|term| (weights[term], values[program.term_node(term)]));
            sums[group] = terms
                .filter(|(_, value)| !value.is_zero())
                .map(|(weight, value)| weight * value)
                .sum();
        }
        sums
    }
}
