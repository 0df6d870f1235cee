//! One round's sums as polynomials.

use std::array;

use p3_field::PrimeCharacteristicRing;
use warpsum_field::{
    DeviceField, Ext,
    univariate::{LagrangeBasis, evaluate},
};

use crate::plan::{LINE, later_basis};

/// The columns are linear, and every other group has the degree of its number.
pub(super) fn degree_of(group: usize) -> usize {
    group.max(1)
}

/// The line through values at 0 and 1, at `x`.
pub(super) fn between<F: DeviceField>([low, high]: [Ext<F>; 2], x: Ext<F>) -> Ext<F> {
    low + (high - low) * x
}

/// The coefficients of each group's polynomial in one variable.
pub(super) struct Lines<F: DeviceField>([Vec<Ext<F>>; LINE]);

/// For each group, the points at which the device sums it: as many as its degree, and then 1.
pub(super) struct Bases<F>([LagrangeBasis<F>; LINE]);

impl<F: DeviceField> Bases<F> {
    pub(super) fn new() -> Self {
        Self(array::from_fn(|group| later_basis(degree_of(group))))
    }

    /// A group's polynomial, from the room for its line.
    pub(super) fn polynomial(&self, group: usize, line: &[Ext<F>]) -> Vec<Ext<F>> {
        self.0[group].interpolate(&line[..=degree_of(group)])
    }

    /// From a line of sums for each group.
    pub(super) fn lines(&self, sums: &[Ext<F>]) -> Lines<F> {
        Lines(array::from_fn(|group| self.polynomial(group, &sums[LINE * group..])))
    }
}

impl<F: DeviceField> Lines<F> {
    pub(super) fn groups_at(&self, x: Ext<F>) -> [Ext<F>; LINE] {
        self.0.each_ref().map(|polynomial| evaluate(polynomial, x))
    }

    pub(super) fn at(&self, x: u8) -> Ext<F> {
        self.groups_at(Ext::from_u8(x)).into_iter().sum()
    }

    /// The same without the constraints.
    pub(super) fn columns_at(&self, x: u8) -> Ext<F> {
        evaluate(&self.0[0], Ext::from_u8(x))
    }
}
