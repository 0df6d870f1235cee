//! What the rows past a trace's end would add to the sums, and what takes that away again.

use p3_field::PrimeCharacteristicRing;
use warpsum_field::{DeviceField, Ext};

use super::lines::between;
use crate::plan::LINE;

/// A trace whose constraints are not all zero on a row of zeros.
pub(super) struct Padding<F: DeviceField> {
    /// Each group's value on such a row.
    pub(super) on_zeros: [Ext<F>; LINE],
    height: usize,
    /// For blocks of 2ᵏ rows, weighed by eq(ξₖ.., block): all the whole ones, and the next one.
    blocks: Vec<[Ext<F>; 2]>,
    /// The share of that next block's rows that are real, at the challenges so far.
    real: Ext<F>,
    bound: usize,
}

impl<F: DeviceField> Padding<F> {
    /// `height` is at most 2 to the power of the point's length.
    pub(super) fn new(on_zeros: [Ext<F>; LINE], height: usize, xi: &[Ext<F>]) -> Self {
        let full = Ext::from_usize(height >> xi.len());
        let mut blocks = vec![[full, Ext::ONE - full]; xi.len() + 1];
        for k in (0..xi.len()).rev() {
            let [whole, next] = blocks[k + 1];
            let upper = next * xi[k];
            blocks[k] = if height >> k & 1 == 1 {
                [whole + next - upper, upper]
            } else {
                [whole, next - upper]
            };
        }
        Self { on_zeros, height, blocks, real: Ext::ZERO, bound: 0 }
    }

    /// The eq weight of the blocks of 2^`log_block` rows that hold a real row.
    pub(super) fn visited(&self, log_block: usize) -> Ext<F> {
        let [whole, next] = self.blocks[log_block];
        if self.height.is_multiple_of(1 << log_block) { whole } else { whole + next }
    }

    /// The constraints' value on zeros, times the polynomial that is one on real rows, with this
    /// round's variable at 0 and at 1.
    pub(super) fn on_real_rows(&self) -> [Ext<F>; 2] {
        let ([whole, next], total) =
            (self.blocks[self.bound + 1], self.on_zeros.into_iter().sum::<Ext<F>>());
        self.real_halves().map(|real| total * (whole + next * real))
    }

    pub(super) fn bind(&mut self, r: Ext<F>) {
        (self.real, self.bound) = (between(self.real_halves(), r), self.bound + 1);
    }

    fn real_halves(&self) -> [Ext<F>; 2] {
        if self.height >> self.bound & 1 == 1 {
            [Ext::ONE, self.real]
        } else {
            [self.real, Ext::ZERO]
        }
    }
}
