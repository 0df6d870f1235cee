//! The small polynomials of a sumcheck's messages, on the host. Coefficients run from the constant up.

use p3_dft::{Radix2Bowers, TwoAdicSubgroupDft};
use p3_field::{Field, PrimeCharacteristicRing, batch_multiplicative_inverse};

use crate::{DeviceField, Ext};

/// The polynomial's value at `x`.
pub fn evaluate<F: DeviceField>(coefficients: &[Ext<F>], x: Ext<F>) -> Ext<F> {
    coefficients.iter().rfold(Ext::ZERO, |value, &coefficient| value * x + coefficient)
}

/// Adds the product of `a` and `b` to `sum`, dropping any terms past its length.
pub fn add_product<F: DeviceField>(sum: &mut [Ext<F>], a: &[Ext<F>], b: &[Ext<F>]) {
    for (degree, &a) in a.iter().enumerate() {
        sum.iter_mut().skip(degree).zip(b).for_each(|(sum, &b)| *sum += a * b);
    }
}

/// The coefficients of the polynomial with these values on `shift` times the subgroup of their size.
pub fn interpolate_coset<F: DeviceField>(values: &[Ext<F>], shift: F) -> Vec<Ext<F>> {
    TwoAdicSubgroupDft::<F>::coset_idft_algebra(&Radix2Bowers, values.to_vec(), shift)
}

/// The weights that turn a polynomial's values on the subgroup of order 2^`log_size` into its
/// value at `x`.
pub fn subgroup_weights<F: DeviceField>(log_size: usize, x: Ext<F>) -> Vec<Ext<F>> {
    // Weight i is the mean of (x / ωⁱ)ᵏ over k, which is an inverse transform of the powers of x.
    interpolate_coset(&x.powers().take(1 << log_size).collect(), F::ONE)
}

/// The Lagrange basis of some distinct points.
#[derive(Clone, Debug)]
pub struct LagrangeBasis<F> {
    /// The coefficients of the polynomial that is one at each point and zero at the others.
    polynomials: Vec<Vec<F>>,
}

impl<F: DeviceField> LagrangeBasis<F> {
    /// # Panics
    /// If two points are equal.
    pub fn new(points: &[F]) -> Self {
        let vanishing_elsewhere = |skipped: usize| {
            let (mut coefficients, mut value) = (vec![F::ONE], F::ONE);
            for (_, &root) in points.iter().enumerate().filter(|&(i, _)| i != skipped) {
                coefficients.insert(0, F::ZERO);
                for i in 1..coefficients.len() {
                    let next = coefficients[i];
                    coefficients[i - 1] -= root * next;
                }
                value *= points[skipped] - root;
            }
            (coefficients, value)
        };
        let (mut polynomials, values): (Vec<_>, Vec<_>) =
            (0..points.len()).map(vanishing_elsewhere).unzip();
        for (polynomial, scale) in polynomials.iter_mut().zip(batch_multiplicative_inverse(&values))
        {
            polynomial.iter_mut().for_each(|coefficient| *coefficient *= scale);
        }
        Self { polynomials }
    }

    /// The basis of 0, 1, …, `degree`.
    pub fn of_integers(degree: usize) -> Self {
        Self::new(&(0..=degree).map(F::from_usize).collect::<Vec<_>>())
    }

    /// The weights that turn values at the points into the value at `x`.
    pub fn weights(&self, x: Ext<F>) -> Vec<Ext<F>> {
        let at_x = |p: &Vec<F>| p.iter().rfold(Ext::ZERO, |value: Ext<F>, &c| value * x + c);
        self.polynomials.iter().map(at_x).collect()
    }

    /// The coefficients of the polynomial with these values at the points.
    pub fn interpolate(&self, values: &[Ext<F>]) -> Vec<Ext<F>> {
        let coefficient = |k| values.iter().zip(&self.polynomials).map(|(&v, p)| v * p[k]).sum();
        (0..self.polynomials.len()).map(coefficient).collect()
    }
}

/// Σ aᵢ·bᵢ over the shorter of the two.
pub fn dot<F: DeviceField>(a: &[Ext<F>], b: &[Ext<F>]) -> Ext<F> {
    a.iter().zip(b).map(|(&a, &b)| a * b).sum()
}

/// 1 / x, or zero for zero. A challenge is zero once in 2¹²⁴ proofs, and that proof then fails.
pub fn inverse_or_zero<F: DeviceField>(x: Ext<F>) -> Ext<F> {
    x.try_inverse().unwrap_or_default()
}
