use std::marker::PhantomData;

use p3_field::BasedVectorSpace;
use warpsum_device::{Buffer, Result, Span, SpanMut, Stream};

use crate::{DeviceField, Ext};

/// Extension elements that kernels add to from many threads (`cuda/field/sums.cuh`).
#[derive(Debug)]
pub struct Sums<F> {
    words: Buffer<u64>,
    field: PhantomData<F>,
}

impl<F: DeviceField> Sums<F> {
    /// `count` sums, all zero.
    pub fn new(stream: &Stream, count: usize) -> Result<Self> {
        Ok(Self { words: stream.zeros(4 * count)?, field: PhantomData })
    }

    /// The sums from number `first` on, for a kernel.
    pub fn from(&mut self, first: usize) -> SpanMut<'_, u64> {
        self.words.span_mut().slice(4 * first..)
    }

    /// Every sum, for a kernel that reads them.
    pub fn span(&self) -> Span<'_, u64> {
        self.words.span()
    }

    /// Waits for the stream, and returns the totals.
    pub fn read(self) -> Result<Vec<Ext<F>>> {
        // Kernels add Montgomery words, each 2³² times its element.
        let element = |word| F::from_u64(word).div_2exp_u64(32);
        let total = |words: &[u64]| Ext::from_basis_coefficients_fn(|i| element(words[i]));
        Ok(self.words.to_vec()?.chunks_exact(4).map(total).collect())
    }
}
