use std::ops::Range;

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};

use crate::{DeviceField, Ext};

kernel! {
    unsafe struct FillTwiddles<'a, F: DeviceField> {
        twiddles: SpanMut<'a, F>,
        root: F,
        log_size: u32,
    }

    unsafe struct NttPass<'a, F: DeviceField> {
        source: Span<'a, F>,
        columns: SpanMut<'a, F>,
        twiddles: Span<'a, F>,
        source_column_stride: u64,
        source_row_stride: u32,
        source_rows: u32,
        rows: u32,
        width: u32,
        low: u32,
        high: u32,
        gap: u32,
    }
}

const LOG_TILE: usize = 13;
/// A pass above the last leaves the rest of its tile's bits to adjacent rows: from 8 to 256 of them.
const STRIDED_STAGES: Range<usize> = 5..11;

/// The coefficients of polynomials that have one length, a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Coefficients<'a, F> {
    values: Span<'a, F>,
    len: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a, F: DeviceField> Coefficients<'a, F> {
    /// Polynomials of `len` coefficients, one after another.
    pub fn columns(values: Span<'a, F>, len: usize) -> Self {
        Self { values, len, row_stride: 1, column_stride: len }
    }

    /// One polynomial over the extension, as four over the base field.
    pub fn extension(values: Span<'a, Ext<F>>) -> Self {
        Self { values: values.flatten(), len: values.len(), row_stride: 4, column_stride: 1 }
    }
}

/// Evaluates polynomials on subgroups of up to some size, for which it holds the twiddles.
#[derive(Debug)]
pub struct Ntt<F> {
    twiddles: Buffer<F>,
    max_log_size: usize,
}

impl<F: DeviceField> Ntt<F> {
    /// Prepares for subgroups of up to 2^`max_log_size` points.
    pub fn new(stream: &Stream, max_log_size: usize) -> Result<Self> {
        let (name, limit) = (F::NAME, F::TWO_ADICITY);
        ensure_shape!(
            max_log_size <= limit,
            "a codeword of 2^{max_log_size} rows is longer than the 2^{limit} that {name} allows"
        );
        let log_order = max_log_size.max(LOG_TILE);
        let mut twiddles = stream.alloc(1 << (log_order - 1))?;
        let grid = Grid::Threads(twiddles.len());
        let (root, log_size) = (F::two_adic_generator(log_order), log_order as u32 - 1);
        stream.launch(&FillTwiddles { twiddles: twiddles.span_mut(), root, log_size }, grid)?;
        Ok(Self { twiddles, max_log_size })
    }

    /// Reed-Solomon encoding: evaluates each polynomial on the subgroup 2^`log_blowup` times its
    /// length, into one column of `codewords`. With no blowup this is the plain NTT.
    ///
    /// Rows come out in bit-reversed order: row i holds the value at ω^(i reversed).
    pub fn encode(
        &self,
        messages: Coefficients<'_, F>,
        log_blowup: usize,
        mut codewords: SpanMut<'_, F>,
    ) -> Result<()> {
        let len = messages.len;
        ensure_shape!(len.is_power_of_two(), "a message of {len} is not a power of two long");
        let (log_len, width) = (len.ilog2() as usize, messages.values.len() / len);
        let log_rows = log_len.saturating_add(log_blowup);
        ensure_shape!(
            log_rows <= self.max_log_size,
            "this NTT has no twiddles for 2^{log_rows} rows"
        );
        ensure_shape!(
            messages.values.len() == width * len && codewords.len() == width << log_rows,
            "{} values in messages of {len} do not encode to {}",
            messages.values.len(),
            codewords.len()
        );

        let mut source = messages.values;
        for bits in passes(log_len) {
            let low = if bits.start == 0 { 0 } else { LOG_TILE - bits.len() };
            let pass = NttPass {
                source: std::mem::replace(&mut source, Span::EMPTY),
                columns: codewords.reborrow(),
                twiddles: self.twiddles.span(),
                source_column_stride: messages.column_stride as u64,
                source_row_stride: messages.row_stride as u32,
                source_rows: len as u32,
                rows: 1 << log_rows,
                width: width as u32,
                low: low as u32,
                high: (low + bits.len()) as u32,
                gap: (bits.start - low) as u32,
            };
            let tiles = width << log_rows.saturating_sub(LOG_TILE);
            self.twiddles.stream().launch(&pass, Grid::Blocks(tiles))?;
        }
        Ok(())
    }
}

/// The bits of the row that each pass transforms, from the top: as few passes as the tile allows.
fn passes(log_len: usize) -> Vec<Range<usize>> {
    let mut strided = log_len.saturating_sub(LOG_TILE);
    if strided > 0 {
        strided = strided.max(STRIDED_STAGES.start);
    }
    let count = strided.div_ceil(STRIDED_STAGES.end - 1);
    let top = |pass: usize| log_len - strided * pass / count;
    (0..count).map(|pass| top(pass + 1)..top(pass)).chain(Some(0..log_len - strided)).collect()
}
