//! From the device's sums to the sumcheck's messages.

use std::array;

use itertools::iproduct;
use p3_field::{Field, PrimeCharacteristicRing};
use warpsum_field::{
    DeviceField, Ext,
    multilinear::eq,
    univariate::{LagrangeBasis, add_product, evaluate, inverse_or_zero},
};

use super::{
    Proof,
    lines::{Bases, Lines, between, degree_of},
    padding::Padding,
    tables::{GROUP_LINES, Member},
};
use crate::plan::LINE;

/// The sumcheck's state on the host. A group's terms count less their value on zeros, so that they
/// are zero on the padding, and [`Padding::on_real_rows`] gives that value back.
pub(super) struct Sumcheck<'a, F: DeviceField, T> {
    xi: &'a [Ext<F>],
    transcript: T,
    bases: Bases<F>,
    message_basis: LagrangeBasis<F>,
    /// With the number of its trace.
    paddings: Vec<(usize, Padding<F>)>,
    /// The sum that is left, without the factor `bound`: as the messages have it, and for each group.
    claim: Ext<F>,
    group_claims: [Ext<F>; LINE],
    /// eq(ξ, r) over the variables so far.
    bound: Ext<F>,
    pub(super) proof: Proof<F>,
}

impl<'a, F: DeviceField, T: FnMut(&[Ext<F>; 5]) -> Ext<F>> Sumcheck<'a, F, T> {
    pub(super) fn new(members: &[Member<'_, F>], xi: &'a [Ext<F>], transcript: T) -> Self {
        let padding = |(index, member): (usize, &Member<'_, F>)| {
            let on_zeros = member.air.on_zeros(&member.public_values, &member.weights);
            (on_zeros != [Ext::ZERO; LINE])
                .then(|| (index, Padding::new(on_zeros, member.rows, xi)))
        };
        let (polynomials, point, openings) = Default::default();
        Self {
            xi,
            transcript,
            bases: Bases::new(),
            message_basis: LagrangeBasis::new(&[0, 1, 2, 4].map(F::from_u8)),
            paddings: members.iter().enumerate().filter_map(padding).collect(),
            claim: Ext::ZERO,
            group_claims: [Ext::ZERO; LINE],
            bound: Ext::ONE,
            proof: Proof {
                claim: Ext::ZERO,
                polynomials,
                point,
                value: Ext::ZERO,
                openings,
                unsatisfied: None,
            },
        }
    }

    /// `planes` has each trace's sums over both variables, which still lack `factor`.
    pub(super) fn first_rounds(&mut self, planes: &[Ext<F>], factor: Ext<F>, variables: usize) {
        let planes = planes.chunks(LINE * GROUP_LINES);
        self.proof.unsatisfied = (0..)
            .zip(planes.clone())
            .position(|(trace, plane)| !self.constraints_at_xi(trace, plane, factor).is_zero());
        let total = |i| planes.clone().map(|plane| plane[i]).sum();
        let plane =
            self.without_zeros(&Vec::from_iter((0..LINE * GROUP_LINES).map(total)), factor, 2);
        let line = |group: usize, second: usize| &plane[GROUP_LINES * group + LINE * second..];

        let first = each_sum(|group, i| {
            between([0, degree_of(group)].map(|second| line(group, second)[i]), self.xi[1])
        });
        let first = self.bases.lines(&first);
        self.claim = between([0, 1].map(|x| first.columns_at(x)), self.xi[0]);
        self.proof.claim = self.claim;
        let r = self.send(&first);
        if variables > 1 {
            let second =
                each_sum(|group, i| evaluate(&self.bases.polynomial(group, line(group, i)), r));
            _ = self.send(&self.bases.lines(&second));
        }
    }

    fn constraints_at_xi(&self, trace: usize, plane: &[Ext<F>], factor: Ext<F>) -> Ext<F> {
        // A group's value at 0 is the first on its line, and its value at 1 the last.
        let corner = |x: usize, y: usize| {
            (1..LINE)
                .map(|group| plane[GROUP_LINES * group + degree_of(group) * (LINE * y + x)])
                .sum()
        };
        let sum = factor
            * between(
                [0, 1].map(|y| between([0, 1].map(|x| corner(x, y)), self.xi[0])),
                self.xi[1],
            );
        let paddings = self.paddings.iter().filter(|&&(own, _)| own == trace);
        paddings.fold(sum, |sum, (_, padding)| {
            sum - padding.on_zeros.into_iter().sum::<Ext<F>>()
                * (padding.visited(2) - padding.visited(0))
        })
    }

    pub(super) fn later_round(&mut self, sums: &[Ext<F>], factor: Ext<F>) -> Ext<F> {
        let round = self.proof.point.len();
        let mut sums = self.without_zeros(sums, factor, round + 1);
        if let Some(xi_inverse) = self.xi[round].try_inverse() {
            for (group, line) in sums.chunks_mut(LINE).enumerate() {
                line[degree_of(group)] =
                    line[0] + (self.group_claims[group] - line[0]) * xi_inverse;
            }
        }
        self.send(&self.bases.lines(&sums))
    }

    /// The device's sums over blocks of 2^`log_block` rows, less each group's value on zeros.
    fn without_zeros(&self, sums: &[Ext<F>], factor: Ext<F>, log_block: usize) -> Vec<Ext<F>> {
        let on_zeros: [Ext<F>; LINE] = array::from_fn(|group| {
            self.paddings
                .iter()
                .map(|(_, padding)| padding.on_zeros[group] * padding.visited(log_block))
                .sum()
        });
        let each = sums.len() / LINE;
        sums.iter().enumerate().map(|(i, &sum)| sum * factor - on_zeros[i / each]).collect()
    }

    /// Sends bound · eq(ξ, X) · y(X), and returns the challenge.
    fn send(&mut self, lines: &Lines<F>) -> Ext<F> {
        let (round, mut real) = (self.proof.point.len(), [Ext::ZERO; 2]);
        for (_, padding) in &self.paddings {
            real.iter_mut().zip(padding.on_real_rows()).for_each(|(sum, value)| *sum += value);
        }
        // As in SP1, the constraints are taken to hold on the rows, and the claim fixes the value at 1.
        let mut y = [0, 1, 2, 4].map(|x| match (round, x) {
            (0, 0 | 1) => lines.columns_at(x),
            _ => lines.at(x) + between(real, Ext::from_u8(x)),
        });
        let xi = self.xi[round];
        y[1] += (self.claim - between([y[0], y[1]], xi)) * inverse_or_zero(xi);
        let (y, mut polynomial) = (self.message_basis.interpolate(&y), [Ext::ZERO; 5]);
        add_product(
            &mut polynomial,
            &[Ext::ONE - xi, xi.double() - Ext::ONE].map(|c| c * self.bound),
            &y,
        );

        let r = (self.transcript)(&polynomial);
        (self.claim, self.group_claims) = (evaluate(&y, r), lines.groups_at(r));
        self.bound *= eq(xi, r);
        self.paddings.iter_mut().for_each(|(_, padding)| padding.bind(r));
        self.proof.polynomials.push(polynomial);
        self.proof.point.push(r);
        self.proof.value = self.bound * self.claim;
        r
    }
}

/// A line for each group, from the value at each of its places.
fn each_sum<F: DeviceField>(sum: impl Fn(usize, usize) -> Ext<F>) -> Vec<Ext<F>> {
    iproduct!(0..LINE, 0..LINE).map(|(group, i)| sum(group, i)).collect()
}
