//! Adds a round's queries to the weights of the sumcheck.

use p3_field::PrimeCharacteristicRing;
use warpsum_device::{Grid, Result, Span, SpanMut, Stream, kernel};
use warpsum_field::{DeviceField, Ext};

const LOW_POWERS: usize = 256;

kernel! {
    unsafe struct FillQueryPowers<'a, F: DeviceField> {
        queries: Span<'a, u32>,
        factors: Span<'a, Ext<F>>,
        low: SpanMut<'a, F>,
        high: SpanMut<'a, Ext<F>>,
        root: F,
    }

    unsafe struct AddQueries<'a, F: DeviceField> {
        low: Span<'a, F>,
        high: Span<'a, Ext<F>>,
        outside: Span<'a, Ext<F>>,
        weights: SpanMut<'a, Ext<F>>,
        gamma: Ext<F>,
    }
}

/// weights[j] += γ · outside[j] + Σ γ^(2 + i) · root^(queries[i] · j).
pub(super) fn add_queries<F: DeviceField>(
    stream: &Stream,
    weights: SpanMut<'_, Ext<F>>,
    outside: Span<'_, Ext<F>>,
    (root, queries): (F, &[u32]),
    gamma: Ext<F>,
) -> Result<()> {
    let count = queries.len();
    let factors: Vec<Ext<F>> = gamma.shifted_powers(gamma.square()).take(count).collect();
    let (queries, factors) = (stream.upload(queries)?, stream.upload(&factors)?);
    let mut low = stream.alloc(count * LOW_POWERS)?;
    let mut high = stream.alloc(count * weights.len().div_ceil(LOW_POWERS))?;
    let grid = Grid::Threads(low.len().max(high.len()));
    let (queries, factors) = (queries.span(), factors.span());
    let fill =
        FillQueryPowers { queries, factors, low: low.span_mut(), high: high.span_mut(), root };
    stream.launch(&fill, grid)?;

    let grid = Grid::Threads(weights.len());
    stream.launch(&AddQueries { low: low.span(), high: high.span(), outside, weights, gamma }, grid)
}
