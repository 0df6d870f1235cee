//! The prover's side of one commitment.

use tracing::info_span;
use warpsum_device::{Buffer, Grid, Span, SpanMut, Stream, kernel};
use warpsum_field::Matrix;
use warpsum_hash::Digest;
use warpsum_pcs::{Commitment, Scheme};

use super::placement::Placement;
use crate::{F, Result, description::Description, forward::Weights, integers::Rows, table::SLOTS};

/// The cells that a thread of `FillCells` or `CountCells` takes.
const RUN: usize = 8;

kernel! {
    unsafe struct FillCells<'a> {
        rows: Rows<'a>,
        cells: SpanMut<'a, F>,
        spacing: u64,
    }

    unsafe struct CountCells<'a> {
        cells: Span<'a, F>,
        counts: SpanMut<'a, u32>,
        bits: u32,
    }

    unsafe struct FillCounts<'a> {
        counts: Span<'a, u32>,
        cells: SpanMut<'a, F>,
    }
}

/// Some rows of a block: the block's number, the first row's number there, and the rows.
pub(crate) type Piece<'a> = (usize, usize, Rows<'a>);

/// Committed columns.
#[derive(Debug)]
pub(crate) struct Sheet {
    pub(crate) stream: Stream,
    pub(crate) placement: Placement,
    pub(crate) cells: Matrix<F>,
    pub(crate) scheme: Scheme<F>,
    pub(crate) commitment: Commitment<F>,
}

pub(crate) fn weight_pieces<'a>(
    description: &Description,
    weights: &'a [Weights],
) -> Vec<Piece<'a>> {
    let places = description.weight_rows().zip(weights);
    places.map(|((block, rows), weights)| (block, rows.start, weights.rows.all())).collect()
}

impl Sheet {
    pub(crate) fn of_weights(
        stream: &Stream,
        description: &Description,
        weights: &[Weights],
    ) -> Result<Self> {
        let placement = description.weight_placement()?;
        Self::commit(
            Self::fill(stream, &placement, &weight_pieces(description, weights))?,
            placement,
        )
    }

    /// Every cell but the counts.
    pub(crate) fn fill(
        stream: &Stream,
        placement: &Placement,
        pieces: &[Piece<'_>],
    ) -> Result<Buffer<F>> {
        let mut all = stream.zeros(placement.width() << placement.log_height)?;
        for &(block, first_row, rows) in pieces {
            let block = &placement.blocks[block];
            let cells = all
                .span_mut()
                .slice(placement.cells(&block.columns))
                .slice(first_row * block.spacing()..);
            let kernel = FillCells { rows, cells, spacing: block.spacing() as u64 };
            stream.launch(&kernel, Grid::Threads(rows.values.len() / RUN))?;
        }
        Ok(all)
    }

    /// Counts the lookups, and commits to the cells with those counts.
    pub(crate) fn commit(mut all: Buffer<F>, placement: Placement) -> Result<Self> {
        let (stream, _phase) = (all.stream().clone(), info_span!("commit").entered());
        let mut counts = stream.zeros(placement.tables.len() * SLOTS)?;
        for lookup in placement.lookups() {
            let cells = all.span().slice(placement.cells(&lookup.values));
            let counts = counts.span_mut().slice(lookup.table * SLOTS..).slice(..SLOTS);
            let kernel = CountCells { cells, counts, bits: placement.tables[lookup.table].bits };
            stream.launch(&kernel, Grid::Threads(cells.len() / RUN))?;
        }
        let cells = all.span_mut().slice(placement.cells(&placement.counts));
        stream.launch(&FillCounts { counts: counts.span(), cells }, Grid::Threads(counts.len()))?;

        let cells = Matrix::new(all, 1 << placement.log_height, placement.width())?;
        let scheme = placement.whir.scheme(&stream)?;
        let commitment = scheme.commit(&[&cells])?;
        Ok(Self { stream, placement, cells, scheme, commitment })
    }

    pub(crate) fn root(&self) -> Digest<F> {
        self.commitment.root()
    }
}
