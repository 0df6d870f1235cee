//! Matrices of 16-bit integers on a device, and their exact products.

use std::ops::Range;

use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, kernel};

/// Rows are padded to a multiple of what the tensor cores take at once.
const ALIGNMENT: usize = 32;
/// A block of `Product` has this many rows and columns.
const TILE: usize = 64;
/// The longest sum that one launch of it holds.
const MAX_TERMS: usize = 1 << 15;
const TRANSPOSED_RUN: usize = 16;

/// Some rows of an [`Integers`].
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Rows<'a> {
    pub(crate) values: Span<'a, i16>,
    count: u32,
    stride: u32,
}

/// Two limbs for each column of a product, and what to multiply each by.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bias<'a> {
    pub(crate) limbs: [Span<'a, i16>; 2],
    pub(crate) inputs: [i64; 2],
}

kernel! {
    unsafe struct Transpose<'a> {
        input: Rows<'a>,
        output: SpanMut<'a, i16>,
        columns: u32,
        output_stride: u32,
    }

    unsafe struct Product<'a> {
        a: Rows<'a>,
        b: Rows<'a>,
        bias: Bias<'a>,
        out: SpanMut<'a, i64>,
        strides: [u64; 2],
        begin: u32,
        end: u32,
        lift: u32,
        continues: u32,
    }
}

/// How far apart rows of `columns` values lie. Zeros fill the gap.
pub(crate) fn stride(columns: usize) -> usize {
    columns.next_multiple_of(ALIGNMENT)
}

/// A row-major matrix, with rows [`stride`] apart.
#[derive(Debug)]
pub(crate) struct Integers {
    pub(crate) values: Buffer<i16>,
    pub(crate) columns: usize,
}

impl Integers {
    pub(crate) fn upload(stream: &Stream, padded: &[i16], columns: usize) -> Result<Self> {
        Ok(Self { values: stream.upload(padded)?, columns })
    }

    pub(crate) fn all(&self) -> Rows<'_> {
        self.rows(0..self.values.len() / stride(self.columns))
    }

    pub(crate) fn rows(&self, range: Range<usize>) -> Rows<'_> {
        let stride = stride(self.columns);
        let values = self.values.span().slice(range.start * stride..range.end * stride);
        Rows { values, count: range.len() as u32, stride: stride as u32 }
    }

    /// The transpose of some rows.
    pub(crate) fn transposed(&self, range: Range<usize>) -> Result<Self> {
        let (stream, output_stride) = (self.values.stream(), stride(range.len()));
        let (columns, mut values) = (range.len(), stream.alloc(self.columns * output_stride)?);
        let grid = Grid::Threads(values.len() / TRANSPOSED_RUN);
        let kernel = Transpose {
            input: self.rows(range),
            output: values.span_mut(),
            columns: self.columns as u32,
            output_stride: output_stride as u32,
        };
        stream.launch(&kernel, grid)?;
        Ok(Self { values, columns })
    }
}

/// bias[j] + 2^`lift` · Σ a[i, k] · b[j, k], for k in `terms`, which starts on a multiple of 32.
pub(crate) struct Products<'a> {
    pub(crate) a: Rows<'a>,
    pub(crate) b: Rows<'a>,
    pub(crate) terms: Range<usize>,
    pub(crate) bias: Option<Bias<'a>>,
    pub(crate) lift: u32,
}

impl Products<'_> {
    /// Entry (i, j) goes to i · `strides[0]` + j · `strides[1]`.
    pub(crate) fn write(
        &self,
        stream: &Stream,
        mut out: SpanMut<'_, i64>,
        strides: [usize; 2],
    ) -> Result<()> {
        let Self { a, b, ref terms, bias, lift } = *self;
        let blocks = [a, b].iter().map(|rows| (rows.count as usize).div_ceil(TILE)).product();
        for begin in terms.clone().step_by(MAX_TERMS) {
            let kernel = Product {
                a,
                b,
                bias: bias.unwrap_or(Bias { limbs: [Span::EMPTY; 2], inputs: [0; 2] }),
                out: out.reborrow(),
                strides: strides.map(|stride| stride as u64),
                begin: begin as u32,
                end: stride(terms.end).min(begin + MAX_TERMS) as u32,
                lift,
                continues: u32::from(begin > terms.start),
            };
            stream.launch(&kernel, Grid::Blocks(blocks))?;
        }
        Ok(())
    }
}
