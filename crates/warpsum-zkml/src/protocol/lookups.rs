//! That every cell of a sheet is in its table, by LogUp.
//!
//! The leaves are one fraction for each cell of each looked-up column, and then one for each slot
//! of each table. A message is (the table's number + 1, the value, its image or zero).

use std::sync::Arc;

use p3_field::PrimeCharacteristicRing;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::info_span;
use warpsum_device::{Buffer, Grid, Span, SpanMut, Stream, kernel};
use warpsum_field::multilinear::{eq_at_index, eq_values};
use warpsum_hash::Digest;
use warpsum_openvm::standalone::{FractionsProof, LeafClaims, LogUpChallenges};
use warpsum_zerocheck::gkr::Leaves;

use super::{
    Sheet, begin,
    opening::{Claim, Opened},
    placement::Placement,
};
use crate::{
    Ext, F, Rejection, Result, Transcript,
    table::{LOG_SLOTS, SLOTS, Table},
};

kernel! {
    unsafe struct FillFractions<'a> {
        counts: Span<'a, F>,
        values: Span<'a, F>,
        images: Span<'a, F>,
        numerators: SpanMut<'a, F>,
        denominators: SpanMut<'a, Ext>,
        tagged: Ext,
        beta: Ext,
        beta_squared: Ext,
    }
}

/// A table's [cells](Table::cells) on the device.
#[derive(Debug)]
pub(crate) struct DeviceTable(Buffer<F>);

impl DeviceTable {
    /// Empty if the table has no function.
    pub(crate) fn images(&self) -> Span<'_, F> {
        self.0.span().slice(SLOTS..)
    }
}

/// The tables that one stream has needed so far.
#[derive(Debug, Default)]
pub(crate) struct Tables(Mutex<Vec<(Table, Arc<DeviceTable>)>>);

impl Tables {
    pub(crate) fn get(
        &self,
        stream: &Stream,
        table: Table,
    ) -> warpsum_device::Result<Arc<DeviceTable>> {
        let mut known = self.0.lock();
        if let Some((_, found)) = known.iter().find(|(each, _)| *each == table) {
            return Ok(found.clone());
        }
        let made = Arc::new(DeviceTable(stream.upload(&table.cells())?));
        known.push((table, made.clone()));
        Ok(made)
    }
}

/// No table has the tag zero, which is that of the tree's padding.
fn tag(table: usize) -> F {
    F::from_usize(table + 1)
}

fn lookup_columns(placement: &Placement) -> usize {
    placement.lookups().map(|lookup| lookup.values.len()).sum()
}

fn leaf_count(placement: &Placement) -> usize {
    (lookup_columns(placement) << placement.log_height) + placement.tables.len() * SLOTS
}

fn leaves(
    Sheet { stream, placement, cells, .. }: &Sheet,
    tables: &Tables,
    LogUpChallenges { alpha, beta }: LogUpChallenges,
) -> warpsum_device::Result<Leaves<F>> {
    let (mut leaves, mut filled) = (Leaves::alloc(stream, leaf_count(placement), alpha)?, 0);
    let mut fill = |table, [counts, values, images]: [Span<'_, F>; 3]| {
        let (range, (numerators, denominators)) =
            (filled..filled + values.len(), leaves.spans_mut());
        filled = range.end;
        let (numerators, denominators) =
            (numerators.slice(range.clone()), denominators.slice(range));
        let (tagged, beta_squared) = (alpha + tag(table), beta.square());
        let kernel = FillFractions {
            counts,
            values,
            images,
            numerators,
            denominators,
            tagged,
            beta,
            beta_squared,
        };
        stream.launch(&kernel, Grid::Threads(values.len()))
    };
    let columns = |range| cells.span().slice(placement.cells(&range));
    for lookup in placement.lookups() {
        fill(
            lookup.table,
            [Span::EMPTY, columns(lookup.values), lookup.images.map_or(Span::EMPTY, columns)],
        )?;
    }
    for (index, &table) in placement.tables.iter().enumerate() {
        let (counts, table) =
            (columns(placement.counts.clone()).slice(index * SLOTS..), tables.get(stream, table)?);
        fill(index, [counts, table.0.span().slice(..SLOTS), table.images()])?;
    }
    Ok(leaves)
}

/// What the numerators at `point`, plus μ times the denominators, owe to the committed columns.
fn claim(placement: &Placement, beta: Ext, point: &[Ext], mu: Ext) -> Claim {
    let (rows, leaf_columns) = point.split_at(placement.log_height);
    let (mut weights, mut columns) =
        (eq_values(leaf_columns).into_iter(), vec![Ext::ZERO; placement.width()]);
    for lookup in placement.lookups() {
        for ((offset, column), weight) in lookup.values.enumerate().zip(&mut weights) {
            columns[column] = mu * beta * weight;
            if let Some(images) = &lookup.images {
                columns[images.start + offset] = columns[column] * beta;
            }
        }
    }
    placement.counts.clone().zip(weights).for_each(|(column, weight)| columns[column] = -weight);
    Claim { first_column: 0, columns, inner: vec![Ext::ONE], outer: rows.to_vec() }
}

/// The transcript must already hold the sheet's root.
pub(super) fn prove(
    sheet: &Sheet,
    tables: &Tables,
    transcript: &mut Transcript,
) -> Result<(FractionsProof, Claim)> {
    let _phase = info_span!("logup_gkr").entered();
    let (proof, challenges, point) = FractionsProof::prove(
        &sheet.stream,
        |challenges| leaves(sheet, tables, challenges),
        transcript,
    )?;
    Ok((proof, claim(&sheet.placement, challenges.beta, &point, transcript.sample_ext())))
}

/// Returns a claim about the columns, and its value: the leaves' less all that is public in them.
pub(super) fn verify(
    placement: &Placement,
    proof: &FractionsProof,
    transcript: &mut Transcript,
) -> Result<(Claim, Ext), Rejection> {
    let LeafClaims {
        challenges: LogUpChallenges { alpha, beta },
        point,
        mut numerator,
        mut denominator,
    } = proof.verify(leaf_count(placement), transcript)?;
    denominator -= alpha;
    let mut weights = eq_values(&point[placement.log_height..]).into_iter();
    for lookup in placement.lookups() {
        let weight: Ext = weights.by_ref().take(lookup.values.len()).sum();
        numerator -= weight;
        denominator -= weight * tag(lookup.table);
    }
    let (slot, table_place) = point.split_at(LOG_SLOTS);
    let (by_slot, first) =
        (eq_values(slot), lookup_columns(placement) << (placement.log_height - LOG_SLOTS));
    for (index, table) in placement.tables.iter().enumerate() {
        let at_slot = |cells: &[F]| {
            by_slot.iter().zip(cells).map(|(&weight, &cell)| weight * cell).sum::<Ext>()
        };
        let cells = table.cells();
        let entry = (at_slot(&cells[SLOTS..]) * beta + at_slot(&cells)) * beta + tag(index);
        denominator -= eq_at_index(table_place, first + index) * entry;
    }
    let mu = transcript.sample_ext();
    Ok((claim(placement, beta, &point, mu), numerator + mu * denominator))
}

/// That every committed weight has 16 bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Certificate {
    pub(super) fractions: FractionsProof,
    pub(super) opened: Opened,
}

pub(super) fn begin_certificate(commitment: blake3::Hash) -> Transcript {
    begin("Warpsum zkML 1 certificate", &[commitment.as_bytes()])
}

impl Certificate {
    /// `commitment` is the digest of the description and the root.
    pub(crate) fn prove(commitment: blake3::Hash, sheet: &Sheet, tables: &Tables) -> Result<Self> {
        let transcript = &mut begin_certificate(commitment);
        let (fractions, claim) = prove(sheet, tables, transcript)?;
        Ok(Self { fractions, opened: Opened::prove(sheet, &[claim], transcript)? })
    }

    pub(crate) fn verify(
        &self,
        commitment: blake3::Hash,
        placement: &Placement,
        root: Digest<F>,
    ) -> Result<(), Rejection> {
        let transcript = &mut begin_certificate(commitment);
        let claim = verify(placement, &self.fractions, transcript)?;
        self.opened.verify((placement, root), &[claim], transcript)
    }
}
