//! Launches for `cuda/pcs/stacked.cuh`.

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel, plain};
use warpsum_field::{DeviceField, Ext, Matrix};

const RUNS_PER_WARP: usize = 256;

plain! {
    pub(crate) struct Segment<'a, F: DeviceField> {
        start: u64,
        cells: Span<'a, F>,
    }
}

kernel! {
    unsafe struct FillMessages<'a, F: DeviceField> {
        segments: Span<'a, Segment<'a, F>>,
        messages: SpanMut<'a, F>,
        first: u64,
        interleaved: u64,
    }

    unsafe struct CombineColumns<'a, F: DeviceField> {
        segments: Span<'a, Segment<'a, F>>,
        weights: Span<'a, Ext<F>>,
        combined: SpanMut<'a, Ext<F>>,
        log_height: u32,
        log_skip: u32,
    }

    unsafe struct EvaluateColumns<'a, F: DeviceField> {
        matrix: Span<'a, F>,
        weights: Span<'a, Ext<F>>,
        eq: Span<'a, Ext<F>>,
        sums: SpanMut<'a, u64>,
        width: u64,
    }

    unsafe struct WeighColumns<'a, F: DeviceField> {
        table: Span<'a, Ext<F>>,
        eq: Span<'a, Ext<F>>,
        sums: SpanMut<'a, u64>,
        width: u64,
    }
}

/// Column-major matrices read as one vector, with zeros in any gaps and at the end.
pub(crate) struct Stacked<'a, F: DeviceField>(Buffer<Segment<'a, F>>);

impl<'a, F: DeviceField> Stacked<'a, F> {
    pub(crate) fn of_cells(stream: &Stream, cells: Span<'a, F>) -> Result<Self> {
        stream.upload(&[Segment { start: 0, cells }]).map(Self)
    }

    /// Each matrix comes with its start in the vector: the first at 0, the rest in order.
    pub(crate) fn new(
        stream: &Stream,
        matrices: impl IntoIterator<Item = (usize, &'a Matrix<F>)>,
    ) -> Result<Self> {
        let segment = |(start, matrix): (usize, &'a Matrix<F>)| {
            Ok(Segment { start: start as u64, cells: matrix.share(stream)? })
        };
        stream.upload(&matrices.into_iter().map(segment).collect::<Result<Vec<_>>>()?).map(Self)
    }

    /// The messages of the vector's cells from `first` on.
    pub(crate) fn messages(
        &self,
        log_skip: usize,
        first: usize,
        messages: SpanMut<'_, F>,
    ) -> Result<()> {
        self.launch_messages(log_skip, first, messages, 1)
    }

    fn launch_messages(
        &self,
        log_skip: usize,
        first: usize,
        messages: SpanMut<'_, F>,
        interleaved: u64,
    ) -> Result<()> {
        let grid = Grid::Threads(messages.len() >> log_skip);
        let kernel =
            FillMessages { segments: self.0.span(), messages, first: first as u64, interleaved };
        self.0.stream().launch_variant(&kernel, log_skip, grid)
    }

    /// Σ weights[c] · column c, for columns of 2^`log_height` cells. The rows of a run of
    /// 2^`log_skip` come out as columns; with `log_skip` zero they stay in order.
    pub(crate) fn combine(
        &self,
        weights: &[Ext<F>],
        log_height: usize,
        log_skip: usize,
    ) -> Result<Buffer<Ext<F>>> {
        let mut combined = self.0.stream().alloc(1 << log_height)?;
        self.combine_into(weights, log_skip, combined.span_mut()).map(|()| combined)
    }

    /// The same for columns as long as `combined`.
    pub(crate) fn combine_into(
        &self,
        weights: &[Ext<F>],
        log_skip: usize,
        combined: SpanMut<'_, Ext<F>>,
    ) -> Result<()> {
        let (stream, height) = (self.0.stream(), combined.len());
        let weights = stream.upload(weights)?;
        let kernel = CombineColumns {
            segments: self.0.span(),
            weights: weights.span(),
            combined,
            log_height: height.ilog2(),
            log_skip: log_skip as u32,
        };
        stream.launch(&kernel, Grid::Threads(height))
    }
}

/// The message of one column over the extension.
pub(crate) fn extension_message<F: DeviceField>(
    column: Buffer<Ext<F>>,
    log_skip: usize,
) -> Result<Buffer<Ext<F>>> {
    let stream = column.stream();
    let stacked = Stacked::<F>::of_cells(stream, column.span().flatten())?;
    let mut message = stream.alloc(column.len())?;
    stacked.launch_messages(log_skip, 0, message.span_mut().flatten(), 4)?;
    Ok(message)
}

/// Adds to sum c the value of column c: Σ eq[x] · Σ weights[z] · (row z of run x).
pub(crate) fn evaluate_columns<F: DeviceField>(
    stream: &Stream,
    matrix: &Matrix<F>,
    weights: Span<'_, Ext<F>>,
    eq: Span<'_, Ext<F>>,
    sums: SpanMut<'_, u64>,
) -> Result<()> {
    let width = matrix.width();
    let kernel = EvaluateColumns { matrix: matrix.span(), weights, eq, sums, width: width as u64 };
    stream.launch(&kernel, Grid::Warps(width * eq.len().div_ceil(RUNS_PER_WARP)))
}

/// For each column z of `table`, as long as `eq`: adds Σ eq[x] · row x to sum 2z, and
/// Σ eq[x − 1] · row x to sum 2z + 1.
pub(crate) fn weigh_columns<F: DeviceField>(
    stream: &Stream,
    table: Span<'_, Ext<F>>,
    eq: Span<'_, Ext<F>>,
    sums: SpanMut<'_, u64>,
) -> Result<()> {
    let width = table.len() / eq.len();
    let grid = Grid::Warps(width * eq.len().div_ceil(RUNS_PER_WARP));
    stream.launch(&WeighColumns { table, eq, sums, width: width as u64 }, grid)
}
