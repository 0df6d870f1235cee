//! Tables of multilinear polynomials over the extension.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};

use crate::{DeviceField, Ext};

kernel! {
    unsafe struct FillEqSuffixes<'a, F: DeviceField> {
        point: Span<'a, Ext<F>>,
        tables: SpanMut<'a, Ext<F>>,
    }

    unsafe struct FillProducts<'a, F: DeviceField> {
        factors: Span<'a, Ext<F>>,
        table: SpanMut<'a, Ext<F>>,
    }

    unsafe struct Fold<'a, F: DeviceField> {
        input: Span<'a, Ext<F>>,
        output: SpanMut<'a, Ext<F>>,
        r: Ext<F>,
    }
}

const MAX_VARIABLES: usize = 30;

fn table_len(variables: usize) -> Result<usize> {
    ensure_shape!(variables <= MAX_VARIABLES, "a table cannot have {variables} variables");
    Ok(1 << variables)
}

/// eq(a, b) in one variable: ab + (1 − a)(1 − b).
pub fn eq<F: DeviceField>(a: Ext<F>, b: Ext<F>) -> Ext<F> {
    (a * b).double() + Ext::ONE - a - b
}

/// eq(`point`, y) for the y whose bits are those of `index`.
pub fn eq_at_index<F: DeviceField>(point: &[Ext<F>], index: usize) -> Ext<F> {
    let factor = |(bit, &x): (usize, &Ext<F>)| if index >> bit & 1 == 1 { x } else { Ext::ONE - x };
    point.iter().enumerate().map(factor).product()
}

/// [`eq_table`] on the host.
pub fn eq_values<F: DeviceField>(point: &[Ext<F>]) -> Vec<Ext<F>> {
    let mut values = vec![Ext::ONE];
    for &x in point {
        let high = Vec::from_iter(values.iter().map(|&value| value * x));
        values.iter_mut().zip(&high).for_each(|(low, &high)| *low -= high);
        values.extend(high);
    }
    values
}

/// The table whose entry y is the product of `factors[i][bit i of y]`.
pub fn product_table<F: DeviceField>(
    stream: &Stream,
    factors: &[[Ext<F>; 2]],
) -> Result<Buffer<Ext<F>>> {
    let mut table = stream.alloc(table_len(factors.len())?)?;
    let threads = (table.len() / 16).max(8);
    let factors = stream.upload(factors.as_flattened())?;
    let kernel = FillProducts { factors: factors.span(), table: table.span_mut() };
    stream.launch(&kernel, Grid::Threads(threads))?;
    Ok(table)
}

/// eq(`point`, y) for every y on the hypercube.
pub fn eq_table<F: DeviceField>(stream: &Stream, point: &[Ext<F>]) -> Result<Buffer<Ext<F>>> {
    product_table(stream, &point.iter().map(|&x| [Ext::ONE - x, x]).collect::<Vec<_>>())
}

/// The eq table of every suffix of a point, as the rounds of a sumcheck need them.
#[derive(Debug)]
pub struct EqSuffixes<F: DeviceField>(Buffer<Ext<F>>);

impl<F: DeviceField> EqSuffixes<F> {
    /// Fills all the tables in one launch.
    pub fn new(stream: &Stream, point: &[Ext<F>]) -> Result<Self> {
        Self::of_device_point(stream, stream.upload(point)?.span())
    }

    /// The same for a point that the host has not seen.
    pub fn of_device_point(stream: &Stream, point: Span<'_, Ext<F>>) -> Result<Self> {
        let mut tables = stream.alloc(2 * table_len(point.len())?)?;
        let grid = Grid::Threads(tables.len());
        let point = stream.reads(point)?;
        stream.launch(&FillEqSuffixes { point, tables: tables.span_mut() }, grid)?;
        Ok(Self(tables))
    }

    /// The table of the point's last `variables` coordinates.
    ///
    /// # Panics
    /// If the point has fewer.
    pub fn of_last(&self, variables: usize) -> Span<'_, Ext<F>> {
        self.0.span().slice(1 << variables..2 << variables)
    }
}

/// Binds the lowest variable to `r`. Tables of even lengths may lie end to end.
pub fn fold<F: DeviceField>(
    stream: &Stream,
    tables: Span<'_, Ext<F>>,
    r: Ext<F>,
) -> Result<Buffer<Ext<F>>> {
    ensure_shape!(tables.len().is_multiple_of(2), "cannot fold a table of {}", tables.len());
    let mut folded = stream.alloc(tables.len() / 2)?;
    let kernel = Fold { input: stream.reads(tables)?, output: folded.span_mut(), r };
    stream.launch(&kernel, Grid::Threads(tables.len() / 2))?;
    Ok(folded)
}
