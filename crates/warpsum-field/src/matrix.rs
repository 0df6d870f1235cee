use std::sync::Arc;

use warpsum_device::{Buffer, Grid, Plain, Result, Span, SpanMut, Stream, ensure_shape, kernel};

use crate::{DeviceField, powers::PowerSpans};

kernel! {
    unsafe struct GatherColumns<'a, F: DeviceField> {
        input: Span<'a, F>,
        output: SpanMut<'a, F>,
        height: u64,
        width: u64,
        row_stride: u64,
        column_stride: u64,
        spacing: u64,
    }

    unsafe struct ReverseRows<'a, F: DeviceField> {
        input: Span<'a, F>,
        output: SpanMut<'a, F>,
        factors: PowerSpans<'a, F>,
        log_height: u64,
    }
}

/// `ReverseRows` moves this many values in a block.
const REVERSED_TILE: usize = 1 << 12;

/// A column-major matrix on a device, over a field or its extension. It never changes, and clones
/// share its memory.
#[derive(Clone, Debug)]
pub struct Matrix<F> {
    values: Arc<Buffer<F>>,
    height: usize,
    width: usize,
}

impl<F: Plain + 'static> Matrix<F> {
    /// Reads `values` as `width` columns of `height` rows.
    pub fn new(values: Buffer<F>, height: usize, width: usize) -> Result<Self> {
        let len = values.len();
        let fits = height.checked_mul(width) == Some(len);
        ensure_shape!(fits, "{len} values are no matrix of {height} rows and {width} columns");
        Ok(Self { values: Arc::new(values), height, width })
    }

    /// Uploads values that lie column after column.
    pub fn from_columns(
        stream: &Stream,
        values: &[F],
        height: usize,
        width: usize,
    ) -> Result<Self> {
        Self::new(stream.upload(values)?, height, width)
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The values, column after column, for the stream that made them.
    pub fn span(&self) -> Span<'_, F> {
        self.values.span()
    }

    /// The values, column after column, for any stream of the same device.
    pub fn share(&self, stream: &Stream) -> Result<Span<'_, F>> {
        stream.share(&self.values).map(|()| self.span())
    }

    /// Downloads the values, column after column.
    pub fn to_columns(&self) -> Result<Vec<F>> {
        self.values.to_vec()
    }
}

impl<F: DeviceField> Matrix<F> {
    /// Uploads values that lie row after row, and transposes them on the device.
    pub fn from_rows(stream: &Stream, values: &[F], height: usize, width: usize) -> Result<Self> {
        let rows = Self::from_columns(stream, values, height, width)?;
        rows.gather(stream, stream.alloc(values.len())?, [width, 1], 1)
    }

    /// Downloads the values, row after row.
    pub fn to_rows(&self, stream: &Stream) -> Result<Vec<F>> {
        let columns_as_rows = Self { height: self.width, width: self.height, ..self.clone() };
        let rows = stream.alloc(self.values.len())?;
        columns_as_rows.gather(stream, rows, [self.height, 1], 1)?.to_columns()
    }

    /// Moves each row to the place that has its number's bits in reverse order.
    pub fn bit_reversed(&self, stream: &Stream) -> Result<Self> {
        self.bit_reversed_times(stream, PowerSpans::NONE)
    }

    /// [`bit_reversed`](Self::bit_reversed), and then each row times its factor.
    pub(crate) fn bit_reversed_times(
        &self,
        stream: &Stream,
        factors: PowerSpans<'_, F>,
    ) -> Result<Self> {
        let height = self.height;
        ensure_shape!(
            height.is_power_of_two() && height < 1 << 32,
            "{height} rows cannot be put in bit-reversed order"
        );
        let mut output = stream.alloc(self.values.len())?;
        let kernel = ReverseRows {
            input: self.share(stream)?,
            output: output.span_mut(),
            factors,
            log_height: height.ilog2().into(),
        };
        stream.launch(&kernel, Grid::Blocks(self.values.len().div_ceil(REVERSED_TILE)))?;
        Self::new(output, height, self.width)
    }

    /// A matrix `spacing` times as tall, with zeros after each row of this one.
    pub fn spaced(&self, stream: &Stream, spacing: usize) -> Result<Self> {
        ensure_shape!(spacing > 0, "rows cannot be spaced by zero");
        let zeros = stream.zeros(self.values.len().saturating_mul(spacing))?;
        self.gather(stream, zeros, [1, self.height], spacing)
    }

    fn gather(
        &self,
        stream: &Stream,
        mut output: Buffer<F>,
        [row_stride, column_stride]: [usize; 2],
        spacing: usize,
    ) -> Result<Self> {
        let kernel = GatherColumns {
            input: self.share(stream)?,
            output: output.span_mut(),
            height: self.height as u64,
            width: self.width as u64,
            row_stride: row_stride as u64,
            column_stride: column_stride as u64,
            spacing: spacing as u64,
        };
        stream.launch(&kernel, Grid::Threads(self.height * self.width.div_ceil(32)))?;
        Self::new(output, self.height.saturating_mul(spacing), self.width)
    }
}
