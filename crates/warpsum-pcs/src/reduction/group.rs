//! The columns that share a height and a weight, combined into one.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel};
use warpsum_field::{
    DeviceField, Ext,
    multilinear::eq_at_index,
    univariate::{add_product, evaluate, interpolate_coset, inverse_or_zero, subgroup_weights},
};

use super::Claim;
use crate::stacked::Stacked;

kernel! {
    unsafe struct BindGroup<'a, F: DeviceField> {
        table: Span<'a, Ext<F>>,
        lagrange: Span<'a, Ext<F>>,
        eq: Span<'a, Ext<F>>,
        values: SpanMut<'a, Ext<F>>,
        weights: SpanMut<'a, Ext<F>>,
        level: Ext<F>,
        shifted: Ext<F>,
    }
}

/// The weight of row z of run x in the claims about a column: level(z)·eq(r, x) + shifted(z)·eq(r, x − 1).
/// The second term is the rotation's, and carries the last row of a run into the next.
struct RowWeight<F: DeviceField> {
    /// The coefficients of `level` and `shifted`.
    polynomials: [Vec<Ext<F>>; 2],
}

impl<F: DeviceField> RowWeight<F> {
    /// The claim about the next row counts `rotation` times.
    fn new(log_skip: usize, log_height: usize, r0: Ext<F>, rotation: Ext<F>) -> Self {
        // A short column's rows are spaced out over the run.
        let log_spacing = log_skip.saturating_sub(log_height);
        let lagrange = subgroup_weights(log_skip - log_spacing, r0.exp_power_of_2(log_spacing));
        let [mut level, mut shifted] = [(); 2].map(|()| vec![Ext::ZERO; 1 << log_skip]);
        for (row, &weight) in lagrange.iter().enumerate() {
            level[row << log_spacing] += weight;
            *level.get_mut((row + 1) << log_spacing).unwrap_or(&mut shifted[0]) +=
                rotation * weight;
        }
        Self { polynomials: [level, shifted].map(|values| interpolate_coset(&values, F::ONE)) }
    }
}

pub(super) struct Group<F: DeviceField> {
    pub(super) variables: usize,
    weight: RowWeight<F>,
    /// The first entries of the tallest group's eq table serve this one, once multiplied by this.
    scale: Ext<F>,
    /// The combined column, by row of the run and then by run.
    pub(super) table: Buffer<Ext<F>>,
}

impl<F: DeviceField> Group<F> {
    /// `claims` have one height, and all rotate or none does.
    pub(super) fn new(
        stream: &Stream,
        log_skip: usize,
        claims: &[&Claim<'_, F>],
        r: &[Ext<F>],
        lambda: Ext<F>,
    ) -> Result<Self> {
        let &Claim { member, rotates, variables, .. } = claims[0];
        let mut cells = 0;
        let stacked = claims.iter().map(|claim| {
            cells += claim.member.matrix.span().len();
            (cells - claim.member.matrix.span().len(), &claim.member.matrix)
        });
        let weights = Vec::from_iter(claims.iter().flat_map(|claim| claim.weights).copied());
        let table =
            Stacked::new(stream, stacked)?.combine(&weights, log_skip + variables, log_skip)?;

        let rotation = if rotates { lambda } else { Ext::ZERO };
        let weight = RowWeight::new(log_skip, member.log_height, r[0], rotation);
        let scale = inverse_or_zero(eq_at_index(&r[1 + variables..], 0));
        Ok(Self { variables, weight, scale, table })
    }

    /// Adds this group's share of round 0, given what `weigh_columns` found for its table.
    pub(super) fn add_first_round(&self, coefficients: &mut [Ext<F>], sums: &[Ext<F>]) {
        for (term, weight) in self.weight.polynomials.iter().enumerate() {
            let values =
                Vec::from_iter(sums[term..].iter().step_by(2).map(|&sum| sum * self.scale));
            add_product(coefficients, weight, &interpolate_coset(&values, F::ONE));
        }
    }

    /// Writes the column and its weight at `u0`, whose Lagrange weights are `lagrange`.
    pub(super) fn bind(
        &self,
        (u0, lagrange): (Ext<F>, Span<'_, Ext<F>>),
        eq: Span<'_, Ext<F>>,
        values: SpanMut<'_, Ext<F>>,
        weights: SpanMut<'_, Ext<F>>,
    ) -> Result<()> {
        let [level, shifted] =
            self.weight.polynomials.each_ref().map(|p| evaluate(p, u0) * self.scale);
        let (table, eq) = (self.table.span(), eq.slice(..values.len()));
        let kernel = BindGroup { table, lagrange, eq, values, weights, level, shifted };
        self.table.stream().launch(&kernel, Grid::Threads(eq.len()))
    }
}
