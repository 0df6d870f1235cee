//! A matrix's columns as plain multilinear polynomials, for protocols that skip no variables.

use warpsum_device::{Result, SpanMut, Stream, ensure_shape};
use warpsum_field::{DeviceField, Ext, Matrix, Sums, multilinear::eq_table};

use crate::stacked::{Stacked, evaluate_columns};

/// The lowest variables are weighed in runs, which keeps the table of the others in the cache.
const LOG_RUN: usize = 4;

/// Fills `sum`, as long as a column, with Σ weightsᵢ · column (`first` + i). The height is a
/// power of two.
pub fn combine<F: DeviceField>(
    stream: &Stream,
    matrix: &Matrix<F>,
    first: usize,
    weights: &[Ext<F>],
    sum: SpanMut<'_, Ext<F>>,
) -> Result<()> {
    let (height, width, end) =
        (matrix.height(), matrix.width(), first.saturating_add(weights.len()));
    ensure_shape!(
        height.is_power_of_two() && sum.len() == height && end <= width,
        "cannot add columns {first}..{end} of {height} × {width} into {} rows",
        sum.len()
    );
    let cells = matrix.share(stream)?.slice(first * height..end * height);
    Stacked::of_cells(stream, cells)?.combine_into(weights, 0, stream.writes(sum)?)
}

/// Every column's value at `point`, which has one coordinate for each bit of a row.
pub fn evaluate<F: DeviceField>(
    stream: &Stream,
    matrix: &Matrix<F>,
    point: &[Ext<F>],
) -> Result<Vec<Ext<F>>> {
    let (height, variables) = (matrix.height(), point.len());
    ensure_shape!(
        height.is_power_of_two() && height.ilog2() as usize == variables,
        "a column of {height} rows does not have {variables} variables"
    );
    matrix.share(stream)?;
    let (within, runs) = point.split_at(LOG_RUN.min(variables));
    let (within, runs) = (eq_table(stream, within)?, eq_table(stream, runs)?);
    let mut sums = Sums::new(stream, matrix.width())?;
    evaluate_columns(stream, matrix, within.span(), runs.span(), sums.from(0))?;
    sums.read()
}
