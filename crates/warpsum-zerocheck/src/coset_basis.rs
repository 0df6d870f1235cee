//! Polynomials given by their values on the first few cosets of the skip domain.

use p3_field::PrimeCharacteristicRing;
use warpsum_field::{
    DeviceField, Ext,
    univariate::{LagrangeBasis, interpolate_coset, subgroup_weights},
};

use crate::univariate::coset_shift;

/// With n points in a coset, Zⁿ is constant on each. So a polynomial is Σ ℓ_c(Zⁿ) · f_c(Z), where
/// f_c interpolates coset c and the ℓ_c are the Lagrange basis of those constants.
pub(crate) struct CosetBasis<F> {
    log_size: usize,
    shifts: Vec<F>,
    across: LagrangeBasis<F>,
}

impl<F: DeviceField> CosetBasis<F> {
    pub(crate) fn new(log_size: usize, cosets: usize) -> Self {
        let shifts: Vec<F> = (0..cosets).map(coset_shift).collect();
        let constants: Vec<F> = shifts.iter().map(|shift| shift.exp_power_of_2(log_size)).collect();
        Self { log_size, shifts, across: LagrangeBasis::new(&constants) }
    }

    /// Adds the coefficients of the polynomial with these values to `sum`.
    pub(crate) fn add_interpolated(&self, sum: &mut [Ext<F>], values: &[Ext<F>]) {
        let size = 1 << self.log_size;
        let cosets = values.chunks(size).zip(&self.shifts);
        let remainders: Vec<_> =
            cosets.map(|(values, &shift)| interpolate_coset(values, shift)).collect();
        for i in 0..size {
            let across = self.across.interpolate(&Vec::from_iter(remainders.iter().map(|r| r[i])));
            sum[i..].iter_mut().step_by(size).zip(across).for_each(|(sum, term)| *sum += term);
        }
    }

    /// The weights that turn the values into the value at `x`.
    pub(crate) fn weights(&self, x: Ext<F>) -> Vec<Ext<F>> {
        let across = self.across.weights(x.exp_power_of_2(self.log_size));
        let within = |(shift, outer): (&F, Ext<F>)| {
            subgroup_weights(self.log_size, x * shift.inverse()).into_iter().map(move |w| w * outer)
        };
        self.shifts.iter().zip(across).flat_map(within).collect()
    }
}
