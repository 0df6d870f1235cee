//! From linear claims about a sheet to one point, by one sumcheck, and then WHIR at that point.

use p3_field::PrimeCharacteristicRing;
use serde::{Deserialize, Serialize};
use tracing::info_span;
use warpsum_device::{Grid, Span, SpanMut, kernel};
use warpsum_field::{
    multilinear::{eq, eq_table, eq_values},
    univariate::dot,
};
use warpsum_hash::Digest;
use warpsum_openvm::standalone::Opening;
use warpsum_pcs::{Basis, InnerProduct, columns};

use super::{Sheet, placement::Placement};
use crate::{Ext, F, Rejection, Result, Transcript, sumcheck::verify_rounds};

kernel! {
    unsafe struct FillWeights<'a> {
        inner: Span<'a, Ext>,
        outer: Span<'a, Ext>,
        out: SpanMut<'a, Ext>,
    }
}

/// A weighted sum of cells. Row y of column `first_column` + c has the weight
/// `columns[c]` · `inner`\[the low bits of y\] · eq(`outer`, the other bits).
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) first_column: usize,
    pub(super) columns: Vec<Ext>,
    /// A power of two of them.
    pub(super) inner: Vec<Ext>,
    pub(super) outer: Vec<Ext>,
}

impl Claim {
    /// Its term of the sumcheck at `point`, where the columns have `values`.
    fn at(&self, point: &[Ext], values: &[Ext]) -> Ext {
        let (low, high) = point.split_at(point.len() - self.outer.len());
        let outer: Ext = self.outer.iter().zip(high).map(|(&a, &b)| eq(a, b)).product();
        dot(&self.columns, &values[self.first_column..]) * dot(&self.inner, &eq_values(low)) * outer
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Opened {
    rounds: Vec<[Ext; 2]>,
    opening: Opening,
}

impl Opened {
    /// The claims' values must follow from what the transcript holds.
    pub(super) fn prove(
        sheet: &Sheet,
        claims: &[Claim],
        transcript: &mut Transcript,
    ) -> Result<Self> {
        let Sheet { stream, placement, cells, scheme, commitment } = sheet;
        let (height, phase) = (cells.height(), info_span!("sumcheck").entered());
        let (mut f, mut w) =
            (stream.alloc(claims.len() * height)?, stream.alloc(claims.len() * height)?);
        for (index, (claim, power)) in
            claims.iter().zip(transcript.sample_ext().powers()).enumerate()
        {
            let [f, out] = [&mut f, &mut w]
                .map(|table| table.span_mut().slice(index * height..).slice(..height));
            let weights = Vec::from_iter(claim.columns.iter().map(|&weight| weight * power));
            columns::combine(stream, cells, claim.first_column, &weights, f)?;
            let (inner, outer) = (stream.upload(&claim.inner)?, eq_table(stream, &claim.outer)?);
            stream.launch(
                &FillWeights { inner: inner.span(), outer: outer.span(), out },
                Grid::Threads(height),
            )?;
        }
        let rounds =
            InnerProduct::new(Basis::Values, f, w)?.prove(placement.log_height, 0, transcript)?;
        let (rounds, point): (_, Vec<_>) =
            rounds.iter().map(|round| (round.message, round.challenge)).unzip();
        let values = columns::evaluate(stream, cells, &point)?;
        drop(phase);
        Ok(Self {
            rounds,
            opening: placement.whir.open((scheme, commitment), (&point, values), transcript)?,
        })
    }

    pub(super) fn verify(
        &self,
        (placement, root): (&Placement, Digest<F>),
        claims: &[(Claim, Ext)],
        transcript: &mut Transcript,
    ) -> Result<(), Rejection> {
        let powers = transcript.sample_ext().powers();
        let total =
            claims.iter().zip(powers.clone()).map(|((_, value), power)| *value * power).sum();
        let (point, left) = verify_rounds(total, &self.rounds, placement.log_height, transcript)?;
        let values =
            placement.whir.verify((root, placement.width()), &point, &self.opening, transcript)?;
        let terms =
            claims.iter().zip(powers).map(|((claim, _), power)| claim.at(&point, values) * power);
        if left == terms.sum() { Ok(()) } else { Err(Rejection::Claims) }
    }
}
