//! The tables of `cuda/field/powers.cuh`.

use warpsum_device::{Buffer, Result, Span, Stream, plain};

use crate::DeviceField;

const LOW: usize = 1 << 12;
const TOP: usize = 64;

/// CUDA's `Constant`: a number, and the floor of it times 2³² / p.
pub(crate) type Constant = [u32; 2];

plain! {
    pub(crate) struct PowerSpans<'a, F: DeviceField> {
        low: Span<'a, F>,
        high: Span<'a, F>,
        top: Span<'a, Constant>,
    }
}

impl<F: DeviceField> PowerSpans<'_, F> {
    pub(crate) const NONE: Self = Self { low: Span::EMPTY, high: Span::EMPTY, top: Span::EMPTY };
}

/// `first` · `ratio`ⁱ for each i below a length.
pub(crate) struct Powers<F> {
    low: Buffer<F>,
    high: Buffer<F>,
    top: Buffer<Constant>,
}

impl<F: DeviceField> Powers<F> {
    pub(crate) fn new(stream: &Stream, first: F, ratio: F, len: usize) -> Result<Self> {
        let every = |step: usize, count| ratio.exp_u64(step as u64).powers().collect_n(count);
        let constant =
            |x: F| [x.as_canonical_u32(), ((x.as_canonical_u64() << 32) / F::ORDER_U64) as u32];
        Ok(Self {
            low: stream.upload(&ratio.shifted_powers(first).collect_n(len.min(LOW)))?,
            high: stream.upload(&every(LOW, len.div_ceil(LOW)))?,
            top: stream.upload(&Vec::from_iter(every(len / TOP, TOP).into_iter().map(constant)))?,
        })
    }

    pub(crate) fn spans(&self) -> PowerSpans<'_, F> {
        PowerSpans { low: self.low.span(), high: self.high.span(), top: self.top.span() }
    }
}
