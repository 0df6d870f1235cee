//! The end of a stacked vector, where columns have shrunk to one entry each.
//!
//! Columns are stacked tallest first, so the finished ones always lie together at the end, and the
//! later rounds fold neighbours into each other. That is a few thousand entries at most: host work.

use p3_field::PrimeCharacteristicRing;
use warpsum_field::{DeviceField, Ext};

#[derive(Default)]
pub(super) struct Tail<F: DeviceField> {
    /// Each entry's value and weight.
    entries: Vec<[Ext<F>; 2]>,
}

impl<F: DeviceField> Tail<F> {
    /// Takes in the columns that have just finished.
    pub(super) fn prepend(&mut self, entries: impl IntoIterator<Item = [Ext<F>; 2]>) {
        self.entries.splice(..0, entries);
    }

    fn pairs(&self) -> impl Iterator<Item = [[Ext<F>; 2]; 2]> {
        self.entries.chunks(2).map(|pair| [pair[0], pair.get(1).copied().unwrap_or_default()])
    }

    /// Adds this part of the round's polynomial at 1 and 2.
    pub(super) fn add_message(&self, [at_one, at_two]: &mut [Ext<F>; 2]) {
        for [low, high] in self.pairs() {
            *at_one += high[0] * high[1];
            *at_two += (high[0].double() - low[0]) * (high[1].double() - low[1]);
        }
    }

    pub(super) fn bind(&mut self, challenge: Ext<F>) {
        let fold =
            |[low, high]: [[Ext<F>; 2]; 2]| [0, 1].map(|i| low[i] + (high[i] - low[i]) * challenge);
        self.entries = self.pairs().map(fold).collect();
    }

    pub(super) fn values(&self) -> Vec<Ext<F>> {
        self.entries.iter().map(|entry| entry[0]).collect()
    }
}
