use std::{
    marker::PhantomData,
    ops::{Range, RangeInclusive},
    sync::OnceLock,
};

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};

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

    unsafe struct NttPass<'a, F: DeviceField> {
        source: Span<'a, F>,
        columns: SpanMut<'a, F>,
        twiddles: Span<'a, Constant>,
        factors: PowerSpans<'a, F>,
        source_column_stride: u64,
        source_row_stride: u32,
        source_rows: u32,
        rows: u32,
        width: u32,
        low: u32,
        high: u32,
        gap: u32,
        first_row: u32,
    }
}

const LOG_TILE: usize = 13;
/// The fewest rows that [`Ntt::encode_rows`] takes from the middle of a codeword.
pub const MIN_ROWS_APART: usize = 1 << LOG_TILE;
/// A pass above the last leaves the rest of its tile's bits to adjacent rows: from 8 to 256 of them.
const STRIDED_STAGES: RangeInclusive<usize> = 5..=10;
/// Up to this many cost no time, unless the pass must reverse its coefficients too.
const FREE_STAGES: usize = 7;
/// CUDA's `SURE_STAGES`.
const LEAST_LAST_STAGES: usize = 9;

/// CUDA's `Tiles`.
enum Tiles {
    Whole,
    Aligned,
    Contiguous,
    Strided,
    FromReversed,
    Pairs,
    PairsFromReversed,
}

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
        let (stream, len, log_rows) =
            (twiddles.stream(), messages.len, rows.len().ilog2() as usize);
        let (log_len, width) = (len.ilog2() as usize, messages.values.len() / len);
        ensure_shape!(
            messages.values.len() == width * len && codewords.len() == width << log_rows,
            "{} values in messages of {len} do not encode to {}",
            messages.values.len(),
            codewords.len()
        );

        let (values, mut codewords) = (stream.reads(messages.values)?, stream.writes(codewords)?);
        let is_aligned = codewords.reborrow().into_shared().address().is_multiple_of(16);
        let in_place = Coefficients::columns(Span::EMPTY, rows.len());
        for (number, bits) in passes(log_len, reversed.is_some()).into_iter().enumerate() {
            let (source, factors) = if number == 0 {
                (Coefficients { values, ..messages }, reversed)
            } else {
                (in_place, None)
            };
            let in_pairs = number == 0 && bits.end < log_len;
            let tiles = match (bits.start, in_pairs, factors.is_some()) {
                (0, ..) if number == 0 || !is_aligned => Tiles::Contiguous,
                (0, ..) if bits.len() == LOG_TILE => Tiles::Whole,
                (0, ..) => Tiles::Aligned,
                (_, false, false) => Tiles::Strided,
                (_, false, true) => Tiles::FromReversed,
                (_, true, false) => Tiles::Pairs,
                (_, true, true) => Tiles::PairsFromReversed,
            };
            let low = if bits.start == 0 { 0 } else { LOG_TILE - bits.len() };
            let pass = NttPass {
                source: source.values,
                columns: codewords.reborrow(),
                twiddles: twiddles.span(),
                factors: factors.unwrap_or(PowerSpans::NONE),
                source_column_stride: source.column_stride as u64,
                source_row_stride: source.row_stride as u32,
                source_rows: source.len as u32,
                rows: rows.len() as u32,
                width: width as u32,
                low: low as u32,
                high: (low + bits.len()) as u32,
                gap: (bits.start - low) as u32,
                first_row: rows.start as u32,
            };
            let grid =
                Grid::Blocks(width << log_rows.saturating_sub(LOG_TILE + usize::from(in_pairs)));
            stream.launch_variant(&pass, tiles as usize, grid)?;
        }
        Ok(())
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

/// The bits of the row that each pass transforms, from the top: as few passes as the tile allows.
/// Where that saves one, the top bit is left for the first pass to do between pairs of tiles.
fn passes(log_len: usize, reverses: bool) -> Vec<Range<usize>> {
    let (fewest, most) = STRIDED_STAGES.into_inner();
    let end = log_len - usize::from(log_len == LOG_TILE + most + 1);
    let wanted = if reverses { fewest } else { FREE_STAGES };
    let strided =
        if end > LOG_TILE { wanted.clamp(end - LOG_TILE, end - LEAST_LAST_STAGES) } else { 0 };
    let count = strided.div_ceil(most);
    let top = |pass: usize| end - strided * pass / count;
    (0..count).map(|pass| top(pass + 1)..top(pass)).chain(Some(0..end - strided)).collect()
}
