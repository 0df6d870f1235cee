//! Every round of the sumcheck, for many traces together.

use p3_field::{Field, PrimeCharacteristicRing};
use warpsum_device::{Stream, ensure_shape};
use warpsum_field::{DeviceField, Ext, multilinear::EqSuffixes};

use super::{Trace, messages::Sumcheck, tables::Tables};
use crate::{Result, plan::Task};

const MAX_VARIABLES: usize = 62;

/// The sumcheck's messages, and the claims that it ends in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof<F: DeviceField> {
    /// The sum: that of the weighted columns at ξ.
    pub claim: Ext<F>,
    /// Each round's coefficients, from the constant up.
    pub polynomials: Vec<[Ext<F>; 5]>,
    /// Each round's challenge.
    pub point: Vec<Ext<F>>,
    /// The last polynomial at the last challenge.
    pub value: Ext<F>,
    /// For each trace and part, its columns at the point.
    pub openings: Vec<Vec<Vec<Ext<F>>>>,
    /// The first trace that breaks a constraint. The messages are then still those that SP1's CPU
    /// prover sends, and a verifier rejects them.
    pub unsatisfied: Option<usize>,
}

/// Proves the sum over the hypercube of eq(`xi`, row) times the traces' polynomials, which Horner's
/// rule combines in `lambda`. Constraints count on real rows alone. Every trace is padded to 2 to
/// the power of the length of `xi`. `transcript` takes a round's polynomial and gives its challenge.
pub fn prove<F: DeviceField>(
    stream: &Stream,
    traces: &[Trace<'_, F>],
    lambda: Ext<F>,
    xi: &[Ext<F>],
    transcript: impl FnMut(&[Ext<F>; 5]) -> Ext<F>,
) -> Result<Proof<F>> {
    let _phase = tracing::info_span!("padded_zerocheck").entered();
    let (variables, tallest) = (xi.len(), traces.iter().map(Trace::height).max().unwrap_or(0));
    ensure_shape!(
        (1..=MAX_VARIABLES).contains(&variables),
        "a point has {variables} coordinates; it may have 1 to {MAX_VARIABLES}"
    );
    ensure_shape!(
        tallest <= 1 << variables,
        "a trace of {tallest} rows does not fit {variables} variables"
    );
    let mut factors = Vec::from_iter(lambda.powers().take(traces.len()));
    factors.reverse();
    let mut tables = Tables::new(stream, traces, &factors)?;

    // The first two rounds share one pass. A lone variable gets a second that is fixed to zero.
    let xi = &[xi, &[Ext::ZERO]].concat()[..variables.max(2)];
    let weights = EqWeights::new(stream, xi, tallest)?;
    let planes = tables.sum_traces(Task::Quads, weights.tables.of_last(weights.variables - 2))?;
    let mut sumcheck = Sumcheck::new(&tables.members, xi, transcript);
    let planes = planes.read()?;
    sumcheck.first_rounds(&planes, weights.factor_after(1), variables);
    tables.bind(&[&sumcheck.proof.point[..], &[Ext::ZERO]].concat()[..2])?;

    for (round, coordinate) in xi.iter().enumerate().skip(2) {
        // The sum at 1 follows from the claim, unless ξ hides it.
        let task = if coordinate.is_zero() { Task::WholeLine } else { Task::Multilinear };
        let eq = weights.tables.of_last(weights.variables.saturating_sub(round + 1));
        let sums = tables.sum_tables(task, eq, false)?;
        tables.bind(&[sumcheck.later_round(&sums, weights.factor_after(round))])?;
    }
    Ok(Proof { openings: tables.openings()?, ..sumcheck.proof })
}

/// eq(ξ, row). Above the tallest trace a real row's bits are zero, so those variables take no table.
struct EqWeights<'a, F: DeviceField> {
    xi: &'a [Ext<F>],
    variables: usize,
    tables: EqSuffixes<F>,
}

impl<'a, F: DeviceField> EqWeights<'a, F> {
    fn new(stream: &Stream, xi: &'a [Ext<F>], tallest: usize) -> Result<Self> {
        let variables = tallest.next_power_of_two().ilog2().max(2) as usize;
        Ok(Self { xi, variables, tables: EqSuffixes::new(stream, &xi[2..variables])? })
    }

    fn factor_after(&self, round: usize) -> Ext<F> {
        self.xi[self.variables.max(round + 1)..].iter().map(|&x| Ext::ONE - x).product()
    }
}
