mod passes;

use std::{marker::PhantomData, ops::Range, sync::OnceLock};

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};

use self::passes::{LOG_TILE, Transform};
use crate::{
    DeviceField, Ext, Matrix,
    powers::{Constant, PowerSpans, Powers},
};

kernel! {
    unsafe struct FillTwiddles<'a, F: DeviceField> {
        twiddles: SpanMut<'a, Constant>,
        root: F,
        log_size: u32,
    }
}

/// The fewest rows that [`Ntt::encode_rows`] takes from the middle of a codeword.
pub const MIN_ROWS_APART: usize = 1 << LOG_TILE;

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
    twiddles: Buffer<Constant>,
    inverse_twiddles: OnceLock<Buffer<Constant>>,
    max_log_size: usize,
    field: PhantomData<F>,
}

impl<F: DeviceField> Ntt<F> {
    /// Prepares for subgroups of up to 2^`max_log_size` points.
    pub fn new(stream: &Stream, max_log_size: usize) -> Result<Self> {
        let (name, limit) = (F::NAME, F::TWO_ADICITY);
        ensure_shape!(
            max_log_size <= limit,
            "a codeword of 2^{max_log_size} rows is longer than the 2^{limit} that {name} allows"
        );
        let twiddles = twiddles(stream, max_log_size, |root: F| root)?;
        Ok(Self { twiddles, inverse_twiddles: OnceLock::new(), max_log_size, field: PhantomData })
    }

    /// The most rows that a result may have, as a power of two.
    pub fn max_log_size(&self) -> usize {
        self.max_log_size
    }

    /// [`encode`](Self::encode) for the polynomials whose coefficients are the columns of a matrix.
    pub fn evaluate(&self, coefficients: &Matrix<F>, log_blowup: usize) -> Result<Matrix<F>> {
        self.transform_matrix(&self.twiddles, coefficients, None, log_blowup)
    }

    /// Takes each column as the values of a polynomial p on a subgroup, in order, and returns the
    /// coefficients of p(`shift` · x). With a shift of one this is the inverse NTT.
    pub fn interpolate(&self, values: &Matrix<F>, shift: F) -> Result<Matrix<F>> {
        let (reversed, factors) = self.inverse(values, shift)?;
        reversed.bit_reversed_times(self.twiddles.stream(), factors.spans())
    }

    /// The coefficients in bit-reversed order, and the factors that they still lack.
    fn inverse(&self, values: &Matrix<F>, shift: F) -> Result<(Matrix<F>, Powers<F>)> {
        let (stream, len) = (self.twiddles.stream(), values.height());
        let inverse_twiddles = match self.inverse_twiddles.get() {
            Some(filled) => filled,
            None => {
                let filled = twiddles(stream, self.max_log_size, |root: F| root.inverse())?;
                self.inverse_twiddles.get_or_init(|| filled)
            }
        };
        let reversed = self.transform_matrix(inverse_twiddles, values, None, 0)?;
        Ok((reversed, Powers::new(stream, F::from_usize(len).inverse(), shift, len)?))
    }

    /// The low-degree extension: from values on a subgroup, in order, to values on `shift` times the
    /// subgroup 2^`log_blowup` times as large, in bit-reversed order.
    pub fn extend(&self, values: &Matrix<F>, log_blowup: usize, shift: F) -> Result<Matrix<F>> {
        if values.height() <= 1 << LOG_TILE {
            return self.evaluate(&self.interpolate(values, shift)?, log_blowup);
        }
        let (reversed, factors) = self.inverse(values, shift)?;
        self.transform_matrix(&self.twiddles, &reversed, Some(factors.spans()), log_blowup)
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
        self.encode_rows(messages, 0..1 << self.log_rows(messages.len, log_blowup)?, codewords)
    }

    /// Some rows of [`encode`](Self::encode)'s result, which are the same whatever its blowup. Their
    /// number is a power of two that divides the first, and no less than a message's length nor,
    /// unless the first is 0, than [`MIN_ROWS_APART`].
    pub fn encode_rows(
        &self,
        messages: Coefficients<'_, F>,
        rows: Range<usize>,
        codewords: SpanMut<'_, F>,
    ) -> Result<()> {
        let (len, count) = (messages.len, rows.len());
        let least = len.max(if rows.start == 0 { 1 } else { MIN_ROWS_APART });
        self.log_rows(len, 0)?;
        ensure_shape!(
            count.is_power_of_two()
                && count >= least
                && rows.start.is_multiple_of(count)
                && rows.end <= 1 << self.max_log_size,
            "rows {rows:?} of messages of {len} cannot be encoded apart"
        );
        self.transform(&self.twiddles, messages, None, rows, codewords)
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
        twiddles: &Buffer<Constant>,
        matrix: &Matrix<F>,
        reversed: Option<PowerSpans<'_, F>>,
        log_blowup: usize,
    ) -> Result<Matrix<F>> {
        let (len, width) = (matrix.height(), matrix.width());
        let rows = 1 << self.log_rows(len, log_blowup)?;
        let mut values = twiddles.stream().alloc(width.saturating_mul(rows))?;
        self.transform(
            twiddles,
            Coefficients::columns(matrix.span(), len),
            reversed,
            0..rows,
            values.span_mut(),
        )?;
        Matrix::new(values, rows, width)
    }

    /// With `reversed`, messages longer than a tile are in bit-reversed order and lack those factors.
    fn transform(
        &self,
        twiddles: &Buffer<Constant>,
        messages: Coefficients<'_, F>,
        reversed: Option<PowerSpans<'_, F>>,
        rows: Range<usize>,
        codewords: SpanMut<'_, F>,
    ) -> Result<()> {
        let (stream, len) = (twiddles.stream(), messages.len);
        let width = messages.values.len() / len;
        ensure_shape!(
            messages.values.len() == width * len && codewords.len() == width * rows.len(),
            "{} values in messages of {len} do not encode to {}",
            messages.values.len(),
            codewords.len()
        );

        let messages = Coefficients { values: stream.reads(messages.values)?, ..messages };
        let (twiddles, codewords) = (twiddles.span(), stream.writes(codewords)?);
        Transform { messages, reversed, twiddles, rows, codewords }.launch(stream)
    }
}

/// The powers of the root that `choose` makes of the subgroup's generator.
fn twiddles<F: DeviceField>(
    stream: &Stream,
    max_log_size: usize,
    choose: fn(F) -> F,
) -> Result<Buffer<Constant>> {
    let log_order = max_log_size.max(LOG_TILE);
    let mut twiddles = stream.alloc(1 << (log_order - 1))?;
    let grid = Grid::Threads(twiddles.len());
    let (root, log_size) = (choose(F::two_adic_generator(log_order)), log_order as u32 - 1);
    stream.launch(&FillTwiddles { twiddles: twiddles.span_mut(), root, log_size }, grid)?;
    Ok(twiddles)
}
