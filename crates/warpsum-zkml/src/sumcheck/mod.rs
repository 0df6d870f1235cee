//! Building blocks for callers who chain claims themselves: the inner-product sumcheck, its stacked
//! form, and the reduction of a claim about Y = X·W + b to claims about X, W and b.
//!
//! **These are statements modulo p.** They accept Y + p as they accept Y, and they check nothing
//! against a commitment. Tables are padded with zeros to powers of two, and a point's first
//! coordinate is the lowest bit of an index. The transcript must already hold the claim, and
//! commitments to the tables.
//!
//! ```
//! use p3_field::PrimeCharacteristicRing;
//! use warpsum_device::Stream;
//! use warpsum_field::Matrix;
//! use warpsum_hash::Poseidon2;
//! use warpsum_zkml::{Ext, F, Transcript, sumcheck::{Point, Products}};
//!
//! let stream = Stream::global()?;
//! let a = Matrix::from_columns(&stream, &F::new_array([1, 2, 3]), 3, 1)?;
//! let b = Matrix::from_columns(&stream, &F::new_array([4, 5, 6]), 3, 1)?;
//! let (products, at) = (Products::inner(&a, &b)?, Point::default());
//! let transcript = || Transcript::new(Poseidon2::standard());
//!
//! let (proof, claims) = products.prove(&stream, &at, &mut transcript())?;
//! assert_eq!(proof.verify(products.shape(), &at, Ext::from_u8(32), &mut transcript())?, claims);
//! # Ok::<(), warpsum_zkml::Error>(())
//! ```

mod verifier;

use p3_field::PrimeCharacteristicRing;
use serde::{Deserialize, Serialize};
use warpsum_device::{Buffer, Grid, Span, SpanMut, Stream, kernel};
use warpsum_field::{
    Matrix,
    multilinear::{eq_table, eq_values, fold},
};
use warpsum_pcs::{Basis, InnerProduct};

pub(crate) use self::verifier::verify_rounds;
use crate::{Error, Ext, F, Result, Transcript};

kernel! {
    unsafe struct MixColumns<'a> {
        matrix: Span<'a, F>,
        weights: Span<'a, Ext>,
        scales: Span<'a, Ext>,
        out: SpanMut<'a, Ext>,
        height: u64,
        log_padded: u32,
    }
}

/// For each of `layers`, X of `rows` × `inner` times W of `inner` × `columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// How many products there are.
    pub layers: usize,
    /// The height of X and of Y.
    pub rows: usize,
    /// The width of X, and the height of W.
    pub inner: usize,
    /// The width of W and of Y.
    pub columns: usize,
    /// Whether a vector is added to each row of each product.
    pub has_bias: bool,
}

/// Where Y's polynomial is claimed. A dimension of one has no coordinates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// The coordinates that choose a product.
    pub layer: Vec<Ext>,
    /// Those that choose its row.
    pub row: Vec<Ext>,
    /// Those that choose its column.
    pub column: Vec<Ext>,
}

/// That a table's multilinear polynomial has this value at this point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// One coordinate for each bit of an index, from the lowest.
    pub point: Vec<Ext>,
    /// The polynomial's value.
    pub value: Ext,
}

/// What is left for the caller to check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claims {
    /// Over the inner index, the row and the layer, in that order.
    pub x: Claim,
    /// Over the inner index, the column and the layer.
    pub w: Claim,
    /// Over the column and the layer.
    pub bias: Option<Claim>,
}

/// What the prover sends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    bias: Option<Ext>,
    rounds: Vec<[Ext; 2]>,
    /// Each layer's X and W, with the inner index bound.
    ends: Vec<[Ext; 2]>,
}

/// The tables of a sumcheck, on a device.
#[derive(Clone, Copy, Debug)]
pub struct Products<'a> {
    shape: Shape,
    x: &'a Matrix<F>,
    w: &'a Matrix<F>,
    bias: Option<&'a Matrix<F>>,
}

fn variables(len: usize) -> usize {
    len.next_power_of_two().ilog2() as usize
}

impl Shape {
    fn takes(&self, at: &Point) -> bool {
        let sizes = [self.layers, self.rows, self.columns, self.inner];
        sizes.iter().all(|size| (1..=1 << 30).contains(size))
            && [&at.layer, &at.row, &at.column]
                .iter()
                .zip(sizes)
                .all(|(part, size)| part.len() == variables(size))
    }
}

impl<'a> Products<'a> {
    /// Σ a\[k\]·b\[k\], for two columns of any one length.
    pub fn inner(a: &'a Matrix<F>, b: &'a Matrix<F>) -> Result<Self> {
        Self::layers(1, a, b, None)
    }

    /// Σ eq(layer, l)·(⟨column l of a, column l of b⟩ + bias\[l\]), where the bias is one row.
    pub fn stacked(
        a: &'a Matrix<F>,
        b: &'a Matrix<F>,
        bias: Option<&'a Matrix<F>>,
    ) -> Result<Self> {
        Self::layers(a.width(), a, b, bias)
    }

    /// Y = X·W + b for each layer. A column of `x` is an input vector, one of `w` has the weights of
    /// an output, and one of `bias` is a layer's. The layers follow each other in all three.
    pub fn layers(
        layers: usize,
        x: &'a Matrix<F>,
        w: &'a Matrix<F>,
        bias: Option<&'a Matrix<F>>,
    ) -> Result<Self> {
        let each = |all: &Matrix<F>| all.width().checked_div(layers).unwrap_or(0);
        let (rows, inner, columns) = (each(x), x.height(), each(w));
        let size = |matrix: &Matrix<F>| [matrix.height(), matrix.width()];
        let fits = !x.span().is_empty()
            && !w.span().is_empty()
            && [size(x), size(w)] == [[inner, layers * rows], [inner, layers * columns]]
            && bias.is_none_or(|bias| size(bias) == [columns, layers]);
        if !fits {
            let sizes = (size(x), size(w), bias.map(size));
            return Err(Error::shape(
                "the product",
                format!("cannot make {layers} layers of {sizes:?}"),
            ));
        }
        Ok(Self {
            shape: Shape { layers, rows, inner, columns, has_bias: bias.is_some() },
            x,
            w,
            bias,
        })
    }

    /// What the verifier must know.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Reduces the claim about Y at `at`.
    pub fn prove(
        &self,
        stream: &Stream,
        at: &Point,
        transcript: &mut Transcript,
    ) -> Result<(Proof, Claims)> {
        let Self { shape, x, w, bias } = *self;
        if !shape.takes(at) {
            return Err(Error::shape("the point", format!("does not fit {shape:?}")));
        }
        let (ones, mut by_layer) = (vec![Ext::ONE; shape.layers], eq_values(&at.layer));
        by_layer.truncate(shape.layers);
        let (rows, columns) = (eq_table(stream, &at.row)?, eq_table(stream, &at.column)?);
        let (rows, columns) =
            (rows.span().slice(..shape.rows), columns.span().slice(..shape.columns));

        let bias = bias.map(|bias| mix(stream, (bias, 1), columns, &by_layer)?.to_vec());
        let bias = bias.transpose()?.map(|terms| terms.into_iter().sum());
        transcript.observe_ext(bias.as_slice());

        let mixed = |matrix, weights, scales| mix(stream, (matrix, shape.inner), weights, scales);
        let mut product = InnerProduct::new(
            Basis::Values,
            mixed(x, rows, &ones)?,
            mixed(w, columns, &by_layer)?,
        )?;
        let rounds = product.prove(variables(shape.inner), 0, transcript)?;
        let (rounds, inner): (_, Vec<_>) =
            rounds.iter().map(|round| (round.message, round.challenge)).unzip();
        // A layer's weight may be zero, so W is bound again without them.
        let w_ends = inner
            .iter()
            .try_fold(mixed(w, columns, &ones)?, |table, &r| fold(stream, table.span(), r))?;
        let ends = stream
            .download(product.f())?
            .into_iter()
            .zip(w_ends.to_vec()?)
            .map(Into::into)
            .collect();
        let proof = Proof { bias, rounds, ends };
        let claims = proof.claims(at, &inner, transcript);
        Ok((proof, claims))
    }
}

/// For each of `scales`, that times the weighted sum of its share of columns of `height` cells.
fn mix(
    stream: &Stream,
    (matrix, height): (&Matrix<F>, usize),
    weights: Span<'_, Ext>,
    scales: &[Ext],
) -> warpsum_device::Result<Buffer<Ext>> {
    let (len, log_padded) = (scales.len() << variables(height), variables(height) as u32);
    let (matrix, scales, mut out) =
        (matrix.share(stream)?, stream.upload(scales)?, stream.alloc(len)?);
    let (scales, height) = (scales.span(), height as u64);
    let kernel = MixColumns { matrix, weights, scales, out: out.span_mut(), height, log_padded };
    stream.launch(&kernel, Grid::Threads(len))?;
    Ok(out)
}
