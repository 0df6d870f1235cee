//! The messages of the rounds after the first.

use itertools::izip;
use p3_field::PrimeCharacteristicRing;
use warpsum_field::{
    DeviceField, Ext,
    multilinear::eq,
    univariate::{LagrangeBasis, dot, evaluate, inverse_or_zero},
};
use warpsum_hash::{HashField, Transcript};

use crate::{
    Result,
    multilinear::Tables,
    plan::{first_sum_of_degree, later_basis},
};

/// The sumcheck's state on the host.
pub(crate) struct LaterRounds<F: DeviceField> {
    /// For each degree k from 1, the basis of the device's k points and then 1.
    bases: Vec<LagrangeBasis<F>>,
    /// For each trace and degree, the sum that is left, without the factor `bound`.
    claims: Vec<Vec<Ext<F>>>,
    /// eq(ξ, r) over the variables so far.
    bound: Ext<F>,
    /// The traces with no variables left, each times every later challenge.
    finished: Ext<F>,
    /// How many traces are not counted in `finished`.
    live: usize,
}

impl<F: HashField> LaterRounds<F> {
    pub(crate) fn new(degree: usize, claims: Vec<Vec<Ext<F>>>) -> Self {
        let bases = (1..=degree).map(later_basis).collect();
        Self { bases, live: claims.len(), claims, bound: Ext::ONE, finished: Ext::ZERO }
    }

    /// Sends bound · eq(ξ, X) · t(X) + finished · X at 1, 2, …, where t sums the live traces, and
    /// binds X. Returns the message and the challenge.
    pub(crate) fn round(
        &mut self,
        tables: &mut Tables<'_, F>,
        xi: Ext<F>,
        transcript: &mut Transcript<F>,
    ) -> Result<(Vec<Ext<F>>, Ext<F>)> {
        let (live, degree) = (tables.live().len(), self.bases.len());
        self.finished +=
            self.bound * self.claims[live..self.live].iter().flatten().copied().sum::<Ext<F>>();
        self.live = live;

        // The device skips X = 1, which follows from claim = (1 − ξ)·t(0) + ξ·t(1).
        let xi_inverse = inverse_or_zero(xi);
        let complete = |sums: &[Ext<F>], (degree, &claim): (usize, &Ext<F>)| {
            let sums = &sums[first_sum_of_degree(degree)..][..degree];
            [sums, &[sums[0] + (claim - sums[0]) * xi_inverse]].concat()
        };
        let values: Vec<Vec<Vec<Ext<F>>>> = izip!(tables.round_sums()?, &self.claims)
            .map(|(sums, claims)| (1..).zip(claims).map(|claim| complete(&sums, claim)).collect())
            .collect();

        let mut t = vec![Ext::ZERO; degree + 1];
        for (k, basis) in self.bases.iter().enumerate() {
            let total = |point: usize| values.iter().map(|trace| trace[k][point]).sum();
            let coefficients = basis.interpolate(&Vec::from_iter((0..k + 2).map(total)));
            t.iter_mut().zip(coefficients).for_each(|(sum, coefficient)| *sum += coefficient);
        }
        let at = |x| self.bound * eq(xi, x) * evaluate(&t, x) + self.finished * x;
        let message: Vec<Ext<F>> = (1..=degree + 1).map(Ext::from_usize).map(at).collect();
        transcript.observe_ext(&message);

        let challenge = transcript.sample_ext();
        tables.bind(challenge)?;
        let weights: Vec<_> = self.bases.iter().map(|basis| basis.weights(challenge)).collect();
        for (claims, values) in self.claims.iter_mut().zip(&values) {
            izip!(claims, &weights, values)
                .for_each(|(claim, weights, values)| *claim = dot(weights, values));
        }
        self.bound *= eq(xi, challenge);
        self.finished *= challenge;
        Ok((message, challenge))
    }

    /// The first trace whose claim is not its terms' value at the final point. The rounds assume
    /// that the constraints hold, so this is one that breaks them.
    pub(crate) fn first_unsatisfied(&self, tables: &Tables<'_, F>) -> Result<Option<usize>> {
        let claims = self.claims.iter().map(|claims| claims.iter().copied().sum::<Ext<F>>());
        Ok(claims.zip(tables.final_sums()?).position(|(claim, value)| claim != value))
    }
}
