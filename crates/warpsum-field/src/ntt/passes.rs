//! Cuts a transform into passes over memory, and launches them.

use std::ops::{Range, RangeInclusive};

use warpsum_device::{Grid, Result, Span, SpanMut, Stream, kernel};

use super::Coefficients;
use crate::{
    DeviceField,
    powers::{Constant, PowerSpans},
};

kernel! {
    unsafe struct NttPass<'a, F: DeviceField> {
        source: Span<'a, F>,
        columns: SpanMut<'a, F>,
        twiddles: Span<'a, Constant>,
        factors: PowerSpans<'a, F>,
        source_column_stride: u64,
        source_row_stride: u32,
        source_rows: u32,
        rows: u32,
        width: u32,
        low: u32,
        high: u32,
        gap: u32,
        first_row: u32,
    }

    unsafe struct FusedNtt<'a, F: DeviceField> {
        first: NttPass<'a, F>,
        counts: SpanMut<'a, u32>,
        lead: u64,
    }
}

pub(super) const LOG_TILE: usize = 13;
/// A pass above the last leaves the rest of its tile's bits to adjacent rows: from 8 to 256 of them.
const STRIDED_STAGES: RangeInclusive<usize> = 5..=10;
/// Up to this many cost no time in a pass that only waits for memory.
const FREE_STAGES: usize = 7;
/// CUDA's `SURE_STAGES`.
const LEAST_LAST_STAGES: usize = 9;
/// A taller column does not stay in the cache from one pass to the next.
const MAX_FUSED_ROWS: usize = 1 << 20;
/// The blocks of a fused launch that are in its first pass at one time are about this part of the
/// warps that fill a device.
const WARPS_PER_LEADING_TILE: usize = 16;

/// CUDA's `Tiles`.
enum Tiles {
    Whole,
    Aligned,
    Contiguous,
    Strided,
    FromReversed,
    Pairs,
    PairsFromReversed,
}

/// One transform, whose sizes agree and whose spans its stream may use.
pub(super) struct Transform<'a, F: DeviceField> {
    pub(super) messages: Coefficients<'a, F>,
    /// If the messages are in bit-reversed order, the factors that they lack.
    pub(super) reversed: Option<PowerSpans<'a, F>>,
    pub(super) twiddles: Span<'a, Constant>,
    pub(super) rows: Range<usize>,
    pub(super) codewords: SpanMut<'a, F>,
}

impl<F: DeviceField> Transform<'_, F> {
    pub(super) fn launch(mut self, stream: &Stream) -> Result<()> {
        let (rows, log_len) = (self.rows.len(), self.messages.len.ilog2() as usize);
        let (width, reverses) = (self.codewords.len() / rows, self.reversed.is_some());
        let tiles = width * rows.div_ceil(1 << LOG_TILE);
        let is_aligned = self.codewords.reborrow().into_shared().address().is_multiple_of(16);
        let in_place = |bits: &Range<usize>| match bits.len() {
            _ if !is_aligned => Tiles::Contiguous,
            LOG_TILE => Tiles::Whole,
            _ => Tiles::Aligned,
        };

        let lead =
            (rows >> LOG_TILE) + stream.device().info().resident_warps / WARPS_PER_LEADING_TILE;
        let fuses = is_aligned && !reverses && rows <= MAX_FUSED_ROWS && tiles > 2 * lead;
        let passes = passes(log_len, reverses || fuses);
        if fuses && let [first, last] = &passes[..] {
            let mut counts = stream.zeros(width + 1)?;
            let (first, counts) = (self.pass(first, true), counts.span_mut());
            let fused = FusedNtt { first, counts, lead: lead as u64 };
            return stream.launch_variant(&fused, in_place(last) as usize, Grid::Blocks(2 * tiles));
        }
        for (number, bits) in passes.iter().enumerate() {
            let is_first = number == 0;
            let in_pairs = is_first && bits.end < log_len;
            let kind = match (bits.start, in_pairs, is_first && reverses) {
                (0, ..) if is_first => Tiles::Contiguous,
                (0, ..) => in_place(bits),
                (_, false, false) => Tiles::Strided,
                (_, false, true) => Tiles::FromReversed,
                (_, true, false) => Tiles::Pairs,
                (_, true, true) => Tiles::PairsFromReversed,
            };
            let grid = Grid::Blocks(tiles >> usize::from(in_pairs));
            stream.launch_variant(&self.pass(bits, is_first), kind as usize, grid)?;
        }
        Ok(())
    }

    fn pass(&mut self, bits: &Range<usize>, is_first: bool) -> NttPass<'_, F> {
        let rows = self.rows.len();
        let source =
            if is_first { self.messages } else { Coefficients::columns(Span::EMPTY, rows) };
        let low = if bits.start == 0 { 0 } else { LOG_TILE - bits.len() };
        NttPass {
            source: source.values,
            twiddles: self.twiddles,
            factors: self.reversed.unwrap_or(PowerSpans::NONE),
            source_column_stride: source.column_stride as u64,
            source_row_stride: source.row_stride as u32,
            source_rows: source.len as u32,
            rows: rows as u32,
            width: (self.codewords.len() / rows) as u32,
            low: low as u32,
            high: (low + bits.len()) as u32,
            gap: (bits.start - low) as u32,
            first_row: self.rows.start as u32,
            columns: self.codewords.reborrow(),
        }
    }
}

/// The bits of the row that each pass transforms, from the top: as few passes as the tile allows.
/// Where that saves one, the top bit is left for the first pass to do between pairs of tiles. A
/// first pass that `is_busy` has no time to spare.
fn passes(log_len: usize, is_busy: bool) -> Vec<Range<usize>> {
    let (fewest, most) = STRIDED_STAGES.into_inner();
    let end = log_len - usize::from(log_len == LOG_TILE + most + 1);
    let wanted = if is_busy { fewest } else { FREE_STAGES };
    let strided =
        if end > LOG_TILE { wanted.clamp(end - LOG_TILE, end - LEAST_LAST_STAGES) } else { 0 };
    let count = strided.div_ceil(most);
    let top = |pass: usize| end - strided * pass / count;
    (0..count).map(|pass| top(pass + 1)..top(pass)).chain(Some(0..end - strided)).collect()
}
