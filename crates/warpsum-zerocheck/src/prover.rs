//! The protocol, from the traces to the claims about their columns.

use itertools::izip;
use p3_field::PrimeCharacteristicRing;
use tracing::info_span;
use warpsum_device::{Stream, ensure_shape};
use warpsum_field::{
    DeviceField, Ext,
    multilinear::{EqSuffixes, eq_at_index},
};
use warpsum_hash::{HashField, Transcript};

use crate::{
    Error, Result, Trace,
    air::MAX_DEGREE,
    batch::Batch,
    first_round::{FirstRound, class_sums},
    gkr,
    later_rounds::LaterRounds,
    lists::Lists,
    multilinear::Tables,
};

/// What the prover and the verifier agree on beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The first round covers runs of 2^`log_skip` rows.
    pub log_skip: usize,
    /// No AIR has a higher degree. From 1 to 16.
    pub degree: usize,
    /// The proof of work before LogUp's challenges.
    pub grinding_bits: usize,
}

/// Everything that the prover sends, and the point that it reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof<F: DeviceField> {
    /// The proof of work.
    pub witness: F,
    /// That the buses balance.
    pub gkr: gkr::Proof<F>,
    /// Each trace's share of GKR's claims about the numerators and the denominators.
    pub logup_sums: Vec<[Ext<F>; 2]>,
    /// The coefficients of the first round's polynomial.
    pub univariate: Vec<Ext<F>>,
    /// Each later round's polynomial at 1, 2, …, degree + 1.
    pub rounds: Vec<Vec<Ext<F>>>,
    /// For each trace and part, its columns at `point`. If the AIR [rotates](crate::Air::rotates),
    /// each is followed by the same column one row on.
    pub openings: Vec<Vec<Vec<Ext<F>>>>,
    /// One challenge for each round. A trace uses as many as it has variables, after the first.
    pub point: Vec<Ext<F>>,
}

/// Proves that `traces`, which come tallest first, satisfy their AIRs and balance their buses.
/// The transcript must already hold their commitments and public values.
///
/// A trace that breaks a constraint, and a bus that does not balance, are errors.
pub fn prove<F: HashField>(
    stream: &Stream,
    settings: Settings,
    traces: &[Trace<'_, F>],
    transcript: &mut Transcript<F>,
) -> Result<Proof<F>> {
    let Settings { log_skip, degree, grinding_bits } = settings;
    ensure_shape!(
        (1..=MAX_DEGREE).contains(&degree),
        "degree {degree} is not from 1 to {MAX_DEGREE}"
    );

    let phase = info_span!("logup_gkr").entered();
    let mut batch = Batch::new(stream, settings, traces)?;
    let witness = transcript.grind(stream, grinding_bits)?;
    let (alpha, beta) = (transcript.sample_ext(), transcript.sample_ext());
    let longest =
        traces.iter().map(|trace| trace.air.sums.program.beta_powers()).max().unwrap_or(0);
    let beta_powers: Vec<Ext<F>> = beta.powers().take(longest).collect();
    let gkr = gkr::prove(batch.leaves(alpha, &beta_powers)?, transcript)?;
    drop(phase);

    let phase = info_span!("round_0").entered();
    batch.adopt_generated()?;
    let mut xi = gkr.point.clone();
    xi.resize_with(xi.len().max(log_skip + batch.variables()), || transcript.sample_ext());
    let row_xi = &xi[log_skip..][..batch.variables()];
    let eq = EqSuffixes::new(stream, row_xi)?;
    let mut weights = term_weights(&batch, &gkr.point, &beta_powers, transcript.sample_ext());
    let uploaded = Lists::upload(stream, weights.iter().map(|weights| weights.iter().copied()))?;
    let sums = batch.univariate_sums(&uploaded, eq.of_last(row_xi.len()))?;
    let sums = class_sums(&batch, &sums);
    let first = FirstRound::run(&batch, &xi, &sums, transcript);
    drop(phase);

    let _phase = info_span!("later_rounds").entered();
    let combined_weights = || {
        for (member, weights, factors) in izip!(&batch.members, &mut weights, &first.factors) {
            for class in member.air.sums.program.classes() {
                let factor = factors[class.channel as usize];
                weights[class.terms.clone()].iter_mut().for_each(|weight| *weight *= factor);
            }
        }
        Lists::upload(stream, weights)
    };
    let mut tables = Tables::new(&batch, first.challenge, combined_weights, &eq)?;
    let mut later = LaterRounds::new(degree, first.claims(&batch, &sums));
    let rounds = row_xi.iter().map(|&xi| later.round(&mut tables, xi, transcript));
    let (rounds, challenges): (Vec<_>, Vec<_>) = rounds.collect::<Result<_>>()?;
    if let Some(trace) = later.first_unsatisfied(&tables)? {
        return Err(Error::Unsatisfied { air: traces[trace].air.sums.name.clone() });
    }
    let openings = tables.openings()?;
    observe_openings(traces, &openings, transcript);

    let FirstRound { logup_sums, coefficients: univariate, challenge, .. } = first;
    let point = [challenge].into_iter().chain(challenges).collect();
    Ok(Proof { witness, gkr, logup_sums, univariate, rounds, openings, point })
}

/// Constraint j weighs λʲ. An interaction weighs eq(GKR's point, where its leaves lie).
fn term_weights<F: DeviceField>(
    batch: &Batch<'_, F>,
    gkr_point: &[Ext<F>],
    beta_powers: &[Ext<F>],
    lambda: Ext<F>,
) -> Vec<Vec<Ext<F>>> {
    let constraints = batch.members.iter().map(|m| m.air.sums.program.constraint_positions().len());
    let lambda_powers: Vec<Ext<F>> = lambda.powers().take(constraints.max().unwrap_or(0)).collect();
    izip!(&batch.members, batch.first_leaves())
        .map(|(member, first_leaf)| {
            let (program, log_rows) = (&member.air.sums.program, member.rows().ilog2() as usize);
            let weight = |k| eq_at_index(&gkr_point[log_rows..], (first_leaf >> log_rows) + k);
            let interactions: Vec<Ext<F>> = (0..program.interactions()).map(weight).collect();
            program.term_weights(&lambda_powers, &interactions, beta_powers)
        })
        .collect()
}

/// Every trace's first part comes before the other parts. A rotation that is not opened counts as zero.
fn observe_openings<F: HashField>(
    traces: &[Trace<'_, F>],
    openings: &[Vec<Vec<Ext<F>>>],
    transcript: &mut Transcript<F>,
) {
    let first_parts = traces.iter().zip(openings).map(|(trace, parts)| (trace, &parts[..1]));
    let other_parts = traces.iter().zip(openings).map(|(trace, parts)| (trace, &parts[1..]));
    for (trace, parts) in first_parts.chain(other_parts) {
        for &value in parts.iter().flatten() {
            transcript.observe_ext(&[value, Ext::ZERO][..2 - usize::from(trace.air.rotates)]);
        }
    }
}
