//! The sumcheck of Σ f(y) · w(y), a round at a time.

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};
use warpsum_field::{DeviceField, Ext, Sums};

const ENTRIES_PER_THREAD: usize = 4;

kernel! {
    unsafe struct InnerProductRound<'a, F: DeviceField> {
        f: Span<'a, Ext<F>>,
        w: Span<'a, Ext<F>>,
        folded_f: SpanMut<'a, Ext<F>>,
        folded_w: SpanMut<'a, Ext<F>>,
        sums: SpanMut<'a, u64>,
        challenge: Ext<F>,
    }
}

/// How the two tables describe their multilinear polynomials. Either way the sum over the
/// hypercube is their dot product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Both hold values on the hypercube.
    Values,
    /// f holds the coefficients of its monomials, and w the sum of each monomial times w.
    Coefficients,
}

/// Two tables under a sumcheck. Several sumchecks can share their rounds by lying end to end.
#[derive(Debug)]
pub struct InnerProduct<F: DeviceField> {
    stream: Stream,
    basis: Basis,
    f: Buffer<Ext<F>>,
    w: Buffer<Ext<F>>,
    len: usize,
    /// Applied in the same pass as the next round's sums.
    pending: Option<Ext<F>>,
}

impl<F: DeviceField> InnerProduct<F> {
    /// Takes two tables of one length, made on one stream.
    pub fn new(basis: Basis, f: Buffer<Ext<F>>, w: Buffer<Ext<F>>) -> Result<Self> {
        let (stream, len) = (f.stream().clone(), f.len());
        ensure_shape!(
            w.len() == len && *w.stream() == stream,
            "{f:?} and {w:?} make no inner product"
        );
        Ok(Self { stream, basis, f, w, len, pending: None })
    }

    /// Drops all but the first `len` entries, as the tables stand after the last `bind`.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The polynomial of the lowest variable, at 1 and 2.
    pub fn message(&mut self) -> Result<[Ext<F>; 2]> {
        if self.len == 0 {
            return Ok(Default::default());
        }
        let sums = self.pass()?.read()?;
        Ok([sums[0], sums[1]])
    }

    /// Binds the lowest variable.
    pub fn bind(&mut self, challenge: Ext<F>) -> Result<()> {
        ensure_shape!(self.len.is_multiple_of(2), "cannot fold tables of {}", self.len);
        self.apply_pending()?;
        (self.len, self.pending) = (self.len / 2, (self.len > 0).then_some(challenge));
        Ok(())
    }

    /// The tables f and w as they stand.
    pub fn tables(&mut self) -> Result<(Span<'_, Ext<F>>, SpanMut<'_, Ext<F>>)> {
        self.apply_pending()?;
        Ok((self.f.span().slice(..self.len), self.w.span_mut().slice(..self.len)))
    }

    fn apply_pending(&mut self) -> Result<()> {
        if self.pending.is_some() && self.len > 0 { self.pass().map(drop) } else { Ok(()) }
    }

    fn pass(&mut self) -> Result<Sums<F>> {
        let Self { ref stream, len, pending, .. } = *self;
        let alloc = |_| Ok([stream.alloc(len)?, stream.alloc(len)?]);
        let mut folded = pending.map(alloc).transpose()?;
        let [folded_f, folded_w] = match &mut folded {
            Some(tables) => tables.each_mut().map(Buffer::span_mut),
            None => [SpanMut::EMPTY, SpanMut::EMPTY],
        };
        let (read, mut sums) = (len << usize::from(pending.is_some()), Sums::new(stream, 2)?);
        let kernel = InnerProductRound {
            f: self.f.span().slice(..read),
            w: self.w.span().slice(..read),
            folded_f,
            folded_w,
            sums: sums.from(0),
            challenge: pending.unwrap_or_default(),
        };
        let variant = 2 * self.basis as usize + usize::from(pending.is_some());
        stream.launch_variant(&kernel, variant, Grid::Threads(len.div_ceil(ENTRIES_PER_THREAD)))?;
        if let Some([f, w]) = folded {
            (self.f, self.w, self.pending) = (f, w, None);
        }
        Ok(sums)
    }
}
