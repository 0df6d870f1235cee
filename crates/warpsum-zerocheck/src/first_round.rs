//! The messages of round 0, and the claims that it leaves.

use itertools::izip;
use p3_field::PrimeCharacteristicRing;
use warpsum_field::{
    DeviceField, Ext,
    multilinear::eq_at_index,
    univariate::{
        add_product, dot, evaluate, interpolate_coset, inverse_or_zero, subgroup_weights,
    },
};
use warpsum_hash::{HashField, Transcript};
use warpsum_rules::{Channel, Class};

use crate::{
    batch::{Batch, Member},
    coset_basis::CosetBasis,
    plan::cosets_of,
};

/// What round 0 sent and drew.
pub(crate) struct FirstRound<F: DeviceField> {
    /// Each trace's share of the claims that GKR left: numerators, then denominators.
    pub(crate) logup_sums: Vec<[Ext<F>; 2]>,
    pub(crate) coefficients: Vec<Ext<F>>,
    pub(crate) challenge: Ext<F>,
    /// For each trace and channel, the factor with which its sum joins the later rounds.
    pub(crate) factors: Vec<[Ext<F>; 3]>,
}

/// One class's sum, as a polynomial in the skipped variable.
pub(crate) struct ClassSum<'a, F: DeviceField> {
    trace: usize,
    class: &'a Class,
    /// The values from this point on. It is zero on the points before.
    first_point: usize,
    values: &'a [Ext<F>],
}

/// Splits what `Batch::univariate_sums` returned.
pub(crate) fn class_sums<'a, F: DeviceField>(
    batch: &'a Batch<'_, F>,
    mut sums: &'a [Ext<F>],
) -> Vec<ClassSum<'a, F>> {
    let mut split = Vec::new();
    for member in &batch.members {
        for class in member.air.sums.program.classes() {
            let (cosets, log_skip) = (cosets_of(class), batch.settings.log_skip);
            let values;
            (values, sums) = sums.split_at(cosets.len() << log_skip);
            split.push(ClassSum {
                trace: member.index,
                class,
                first_point: cosets.start << log_skip,
                values,
            });
        }
    }
    split
}

/// Interactions and constraints weigh the rows of a run differently: 0 and 1 here.
fn row_weighting(channel: Channel) -> usize {
    usize::from(channel == Channel::Constraints)
}

impl<F: HashField> FirstRound<F> {
    pub(crate) fn run(
        batch: &Batch<'_, F>,
        xi: &[Ext<F>],
        sums: &[ClassSum<'_, F>],
        transcript: &mut Transcript<F>,
    ) -> Self {
        let (log_skip, traces) = (batch.settings.log_skip, batch.members.len());
        let row_weights = [
            Vec::from_iter((0..1 << log_skip).map(|row| eq_at_index(&xi[..log_skip], row))),
            subgroup_weights(log_skip, xi.first().copied().unwrap_or_default()),
        ];
        let mut factors = scales(batch, xi);

        let mut logup_sums = vec![[Ext::ZERO; 2]; traces];
        for sum in sums.iter().filter(|sum| sum.class.channel != Channel::Constraints) {
            let channel = sum.class.channel as usize;
            logup_sums[sum.trace][channel] +=
                factors[sum.trace][channel] * dot(&row_weights[0], sum.values);
        }
        transcript.observe_ext(logup_sums.as_flattened());

        let mu: Vec<Ext<F>> = transcript.sample_ext().powers().take(3 * traces).collect();
        for (trace, factors) in factors.iter_mut().enumerate() {
            let powers = [2 * trace, 2 * trace + 1, 2 * traces + trace];
            factors.iter_mut().zip(powers).for_each(|(factor, power)| *factor *= mu[power]);
        }
        let row_polynomials = row_weights.map(|weights| interpolate_coset(&weights, F::ONE));
        let coefficients = polynomial(batch, sums, &factors, &row_polynomials);
        transcript.observe_ext(&coefficients);

        let challenge = transcript.sample_ext();
        let [logup, constraints] =
            row_polynomials.map(|polynomial| evaluate(&polynomial, challenge));
        for factors in &mut factors {
            factors
                .iter_mut()
                .zip([logup, logup, constraints])
                .for_each(|(factor, at)| *factor *= at);
        }
        Self { logup_sums, coefficients, challenge, factors }
    }

    /// For each trace, the sum of its terms of degree 1, 2, … at the challenge.
    pub(crate) fn claims(
        &self,
        batch: &Batch<'_, F>,
        sums: &[ClassSum<'_, F>],
    ) -> Vec<Vec<Ext<F>>> {
        let (log_skip, degree) = (batch.settings.log_skip, batch.settings.degree);
        let weights = |degree| CosetBasis::new(log_skip, degree).weights(self.challenge);
        let weights: Vec<_> = (1..=degree).map(weights).collect();
        let mut claims = vec![vec![Ext::ZERO; degree]; batch.members.len()];
        for &ClassSum { trace, class, first_point, values } in sums {
            let value = dot(&weights[class.degree - 1][first_point..], values);
            claims[trace][class.degree - 1] += self.factors[trace][class.channel as usize] * value;
        }
        claims
    }
}

/// What turns each trace's sums on the device into the protocol's, by channel.
///
/// A short trace borrows the first entries of the tallest one's eq table, which carry a factor
/// 1 − ξᵢ for each variable that it lacks.
fn scales<F: DeviceField>(batch: &Batch<'_, F>, xi: &[Ext<F>]) -> Vec<[Ext<F>; 3]> {
    let xi = &xi[batch.settings.log_skip..][..batch.variables()];
    let of_height = |members: &[Member<'_, F>]| {
        let scale = inverse_or_zero(eq_at_index(&xi[members[0].variables..], 0));
        Vec::from_iter(members.iter().map(|member| [scale * member.count_scale(), scale, scale]))
    };
    batch.members.chunk_by(|a, b| a.variables == b.variables).flat_map(of_height).collect()
}

/// The round's polynomial. Traces are combined on the cosets, so each degree is interpolated once.
fn polynomial<F: DeviceField>(
    batch: &Batch<'_, F>,
    sums: &[ClassSum<'_, F>],
    factors: &[[Ext<F>; 3]],
    row_polynomials: &[Vec<Ext<F>>; 2],
) -> Vec<Ext<F>> {
    let (log_skip, degree) = (batch.settings.log_skip, batch.settings.degree);
    let zeros = |degree: usize| vec![Ext::ZERO; degree << log_skip];
    let mut combined = [(); 2].map(|()| Vec::from_iter((1..=degree).map(zeros)));
    for &ClassSum { trace, class, first_point, values } in sums {
        let factor = factors[trace][class.channel as usize];
        let points = &mut combined[row_weighting(class.channel)][class.degree - 1][first_point..];
        points.iter_mut().zip(values).for_each(|(point, &value)| *point += factor * value);
    }

    let bases: Vec<_> = (1..=degree).map(|degree| CosetBasis::new(log_skip, degree)).collect();
    let mut coefficients = vec![Ext::ZERO; (degree + 1) * ((1 << log_skip) - 1) + 1];
    for (by_degree, row_polynomial) in izip!(combined, row_polynomials) {
        let mut terms = zeros(degree);
        bases
            .iter()
            .zip(by_degree)
            .for_each(|(basis, values)| basis.add_interpolated(&mut terms, &values));
        add_product(&mut coefficients, row_polynomial, &terms);
    }
    coefficients
}
