use std::{ops::Range, sync::OnceLock};

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};

use crate::{DeviceField, Ext, Matrix};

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
    inverse_twiddles: OnceLock<Buffer<F>>,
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
        let twiddles = twiddles(stream, max_log_size, |root| root)?;
        Ok(Self { twiddles, inverse_twiddles: OnceLock::new(), max_log_size })
    }

    /// The most rows that a result may have, as a power of two.
    pub fn max_log_size(&self) -> usize {
        self.max_log_size
    }

    /// [`encode`](Self::encode) for the polynomials whose coefficients are the columns of a matrix.
    pub fn evaluate(&self, coefficients: &Matrix<F>, log_blowup: usize) -> Result<Matrix<F>> {
        self.transform_matrix(&self.twiddles, coefficients, log_blowup)
    }

    /// Takes each column as the values of a polynomial p on a subgroup, in order, and returns the
    /// coefficients of p(`shift` · x). With a shift of one this is the inverse NTT.
    pub fn interpolate(&self, values: &Matrix<F>, shift: F) -> Result<Matrix<F>> {
        let stream = self.twiddles.stream();
        let inverse_twiddles = match self.inverse_twiddles.get() {
            Some(filled) => filled,
            None => {
                let filled = twiddles(stream, self.max_log_size, |root: F| root.inverse())?;
                self.inverse_twiddles.get_or_init(|| filled)
            }
        };
        let reversed = self.transform_matrix(inverse_twiddles, values, 0)?;
        reversed.bit_reversed_times(stream, F::from_usize(values.height()).inverse(), shift)
    }

    /// The low-degree extension: from values on a subgroup, in order, to values on `shift` times the
    /// subgroup 2^`log_blowup` times as large, in bit-reversed order.
    pub fn extend(&self, values: &Matrix<F>, log_blowup: usize, shift: F) -> Result<Matrix<F>> {
        self.evaluate(&self.interpolate(values, shift)?, log_blowup)
    }

    /// Reed-Solomon encoding: evaluates each polynomial on the subgroup 2^`log_blowup` times its
    /// length, into one column of `codewords`. With no blowup this is the plain NTT.
    ///
    /// Rows come out in bit-reversed order: row i holds the value at ω^(i reversed).
    pub fn encode(
        &self,
        messages: Coefficients<'_, F>,
        log_blowup: usize,
        codewords: SpanMut<'_, F>,
    ) -> Result<()> {
        self.transform(&self.twiddles, messages, log_blowup, codewords)
    }

    fn log_rows(&self, len: usize, log_blowup: usize) -> Result<usize> {
        ensure_shape!(len.is_power_of_two(), "a message of {len} is not a power of two long");
        let log_rows = log_blowup.saturating_add(len.ilog2() as usize);
        ensure_shape!(
            log_rows <= self.max_log_size,
            "this NTT has no twiddles for 2^{log_rows} rows"
        );
        Ok(log_rows)
    }

    fn transform_matrix(
        &self,
        twiddles: &Buffer<F>,
        matrix: &Matrix<F>,
        log_blowup: usize,
    ) -> Result<Matrix<F>> {
        let (len, width) = (matrix.height(), matrix.width());
        let rows = 1 << self.log_rows(len, log_blowup)?;
        let mut values = twiddles.stream().alloc(width.saturating_mul(rows))?;
        self.transform(
            twiddles,
            Coefficients::columns(matrix.span(), len),
            log_blowup,
            values.span_mut(),
        )?;
        Matrix::new(values, rows, width)
    }

    fn transform(
        &self,
        twiddles: &Buffer<F>,
        messages: Coefficients<'_, F>,
        log_blowup: usize,
        codewords: SpanMut<'_, F>,
    ) -> Result<()> {
        let (stream, len) = (twiddles.stream(), messages.len);
        let log_rows = self.log_rows(len, log_blowup)?;
        let (log_len, width) = (len.ilog2() as usize, messages.values.len() / len);
        ensure_shape!(
            messages.values.len() == width * len && codewords.len() == width << log_rows,
            "{} values in messages of {len} do not encode to {}",
            messages.values.len(),
            codewords.len()
        );

        let (mut source, mut codewords) =
            (stream.reads(messages.values)?, stream.writes(codewords)?);
        for bits in passes(log_len) {
            let low = if bits.start == 0 { 0 } else { LOG_TILE - bits.len() };
            let pass = NttPass {
                source: std::mem::replace(&mut source, Span::EMPTY),
                columns: codewords.reborrow(),
                twiddles: twiddles.span(),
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
            stream.launch(&pass, Grid::Blocks(tiles))?;
        }
        Ok(())
    }
}

/// The powers of the root that `choose` makes of the subgroup's generator.
fn twiddles<F: DeviceField>(
    stream: &Stream,
    max_log_size: usize,
    choose: fn(F) -> F,
) -> Result<Buffer<F>> {
    let log_order = max_log_size.max(LOG_TILE);
    let mut twiddles = stream.alloc(1 << (log_order - 1))?;
    let grid = Grid::Threads(twiddles.len());
    let (root, log_size) = (choose(F::two_adic_generator(log_order)), log_order as u32 - 1);
    stream.launch(&FillTwiddles { twiddles: twiddles.span_mut(), root, log_size }, grid)?;
    Ok(twiddles)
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
