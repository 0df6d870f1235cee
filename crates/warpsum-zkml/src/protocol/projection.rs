//! Freivalds' random matrices, with entries so small that a row of 16-bit cells times one of them
//! cannot wrap around the field.

use std::{iter, ops::Range};

use p3_field::{BasedVectorSpace, PrimeCharacteristicRing, PrimeField32};
use rayon::prelude::*;
use warpsum_device::Stream;
use warpsum_field::multilinear::eq_values;

use super::{
    Projections, opening::Claim, placement::Placement, residue::Residue, sample_seed, sheet::Piece,
};
use crate::{
    Ext, F, Rejection, Result, Transcript,
    integers::{Integers, Products, stride},
};

/// The largest magnitude that a field element stands for.
const MAX_SUM: u32 = F::ORDER_U32 / 2;
/// How many cells, times ±1, stay within that.
const MAX_TERMS: usize = MAX_SUM as usize >> 15;
/// A longer row is projected in spans of this many cells.
const SPAN: usize = 1 << 14;
const SECURITY_BITS: u32 = 104;

/// Some random vectors with entries from −m to m.
#[derive(Clone, Debug)]
pub(super) struct Projector {
    len: usize,
    span: usize,
    /// 2m + 1.
    base: u32,
    /// Padded as [`Integers`] are.
    vectors: Vec<i16>,
}

impl Projector {
    pub(super) fn draw(len: usize, transcript: &mut Transcript) -> Self {
        let span = if len <= MAX_TERMS { len } else { SPAN };
        let bound = (MAX_TERMS / span).min(i8::MAX as usize) as u32;
        let (base, seed) = (2 * bound + 1, sample_seed(transcript));
        let count = ((1u128 << SECURITY_BITS) - 1).ilog(base.into()) as usize + 1;
        // Bytes past the last whole multiple of the base are dropped, so that entries are uniform.
        let (entries, kept): ([i16; 256], _) = (
            std::array::from_fn(|byte| (byte as u32 % base) as i16 - bound as i16),
            256 / base * base,
        );
        let mut vectors = vec![0; count * stride(len)];
        vectors.par_chunks_mut(stride(len)).enumerate().for_each(|(index, vector)| {
            let mut source = blake3::Hasher::new_keyed(&seed).update(&[index as u8]).finalize_xof();
            let bytes = iter::repeat_with(|| {
                let mut bytes = [0; 1024];
                source.fill(&mut bytes);
                bytes
            });
            let uniform = bytes.flatten().filter(|&byte| u32::from(byte) < kept);
            vector[..len]
                .iter_mut()
                .zip(uniform)
                .for_each(|(entry, byte)| *entry = entries[usize::from(byte)]);
        });
        Self { len, span, base, vectors }
    }

    pub(super) fn vectors(&self) -> impl DoubleEndedIterator<Item = &[i16]> + ExactSizeIterator {
        self.vectors.chunks(stride(self.len)).map(|vector| &vector[..self.len])
    }

    fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        (0..self.len).step_by(self.span).map(|start| start..self.len.min(start + self.span))
    }

    /// How many numbers a row becomes: one for each span, and within that for each vector.
    pub(super) fn width(&self) -> usize {
        self.spans().len() * self.vectors().len()
    }

    /// The vectors as the digits of one, whose entries each take 2¹⁰⁴ or more values.
    pub(super) fn packed(&self) -> Vec<Residue> {
        let mut packed = vec![0i128; self.len];
        for vector in self.vectors().rev() {
            let digits = packed.iter_mut().zip(vector);
            digits.for_each(|(number, &digit)| {
                *number = *number * i128::from(self.base) + i128::from(digit)
            });
        }
        packed.into_iter().map(Residue::from).collect()
    }

    /// Each row times the [packed](Self::packed) vector, from the rows' projections.
    pub(super) fn pack(&self, projections: &[i32]) -> Vec<Residue> {
        let power = |digit| Residue::from(i128::from(self.base).pow(digit));
        let powers =
            Vec::from_iter((0..self.vectors().len() as u32).map(power)).repeat(self.spans().len());
        projections.chunks(self.width()).map(|row| Residue::dot(row, &powers)).collect()
    }

    /// For each cell of a row, its weight in Σ `weights[j]` · projection j.
    fn cell_weights(&self, weights: &[Ext], spacing: usize) -> Vec<Ext> {
        let mut sums = vec![[0i64; 4]; spacing];
        for (span, weights) in self.spans().zip(weights.chunks(self.vectors().len())) {
            for (vector, weight) in self.vectors().zip(weights) {
                let words: &[F] = weight.as_basis_coefficients_slice();
                let words: [i64; 4] = std::array::from_fn(|i| words[i].as_canonical_u32().into());
                for (sum, &entry) in sums[span.clone()].iter_mut().zip(&vector[span.clone()]) {
                    *sum = std::array::from_fn(|i| sum[i] + words[i] * i64::from(entry));
                }
            }
        }
        sums.iter().map(|sum| Ext::from(sum.map(F::from_i64))).collect()
    }
}

/// A sheet's blocks, in runs that share a projector.
pub(super) struct Projected<'a> {
    pub(super) placement: &'a Placement,
    pub(super) runs: Vec<(Range<usize>, Projector)>,
}

/// A claim about the cells of a run of blocks, and the weight in it of each projection of a row.
pub(super) struct Checked {
    pub(super) claim: Claim,
    weights: Vec<Ext>,
}

impl<'a> Projected<'a> {
    /// Draws the projectors of the weights, and that of the `rows` vectors of the input, which
    /// also projects the activations. Returns the sheets, and the input's projector.
    pub(super) fn draw(
        (weights, activations): (&'a Placement, Option<&'a Placement>),
        rows: usize,
        transcript: &mut Transcript,
    ) -> (Vec<Self>, Projector) {
        let blocks = weights.blocks.iter().enumerate();
        let runs = blocks
            .map(|(index, block)| (index..index + 1, Projector::draw(block.len, transcript)))
            .collect();
        let over_batch = Projector::draw(rows, transcript);
        let activations = activations.map(|placement| Self {
            placement,
            runs: vec![(0..placement.blocks.len(), over_batch.clone())],
        });
        (iter::once(Self { placement: weights, runs }).chain(activations).collect(), over_batch)
    }

    pub(super) fn projector(&self, block: usize) -> &Projector {
        &self.runs[self.runs.partition_point(|(blocks, _)| blocks.end <= block)].1
    }

    pub(super) fn project(&self, stream: &Stream, pieces: &[Piece<'_>]) -> Result<Projections> {
        let mut projections = Vec::new();
        for (blocks, projector) in &self.runs {
            let (width, count) = (projector.width(), projector.vectors().len());
            let vectors = Integers::upload(stream, &projector.vectors, projector.len)?;
            for block in blocks.clone() {
                let mut sums = stream.alloc(self.placement.blocks[block].rows * width)?;
                for &(_, first_row, a) in pieces.iter().filter(|piece| piece.0 == block) {
                    for (span, terms) in projector.spans().enumerate() {
                        let out = sums.span_mut().slice(first_row * width + span * count..);
                        Products { a, b: vectors.all(), terms, bias: None, lift: 0 }.write(
                            stream,
                            out,
                            [width, 1],
                        )?;
                    }
                }
                projections.push(sums.to_vec()?.into_iter().map(|sum| sum as i32).collect());
            }
        }
        Ok(projections)
    }

    /// That there is a number for each projection, and that equality in the field pins it down.
    pub(super) fn check_form(&self, projections: &Projections) -> Result<(), Rejection> {
        let lengths = self
            .placement
            .blocks
            .iter()
            .enumerate()
            .map(|(index, block)| block.rows * self.projector(index).width());
        if !projections.iter().map(Vec::len).eq(lengths) {
            return Err(Rejection::Shape);
        }
        let in_range = projections.iter().flatten().all(|sum| sum.unsigned_abs() <= MAX_SUM);
        if in_range { Ok(()) } else { Err(Rejection::Range) }
    }

    /// For each run, a random combination of its projections. The transcript must already hold them.
    pub(super) fn claims(&self, transcript: &mut Transcript) -> Vec<Checked> {
        let Placement { blocks: all, log_height, .. } = self.placement;
        let check = |(blocks, projector): &(Range<usize>, Projector)| {
            let (first, last) = (&all[blocks.start], &all[blocks.end - 1]);
            let weights = transcript.sample_ext().powers().take(projector.width()).collect();
            let columns = transcript
                .sample_ext()
                .powers()
                .take(last.columns.end - first.columns.start)
                .collect();
            let outer = (first.spacing().ilog2() as usize..*log_height)
                .map(|_| transcript.sample_ext())
                .collect();
            let inner = projector.cell_weights(&weights, first.spacing());
            Checked {
                claim: Claim { first_column: first.columns.start, columns, inner, outer },
                weights,
            }
        };
        self.runs.iter().map(check).collect()
    }

    /// The [claims](Self::claims), each with the value that `projections` give it.
    pub(super) fn valued(
        &self,
        checks: Vec<Checked>,
        projections: &Projections,
    ) -> Vec<(Claim, Ext)> {
        let value = |((blocks, _), Checked { claim, weights }): (&(Range<usize>, _), Checked)| {
            let (by_row, mut total) = (eq_values(&claim.outer), Ext::ZERO);
            for (block, sums) in
                self.placement.blocks[blocks.clone()].iter().zip(&projections[blocks.clone()])
            {
                let by_column = &claim.columns[block.columns.start - claim.first_column..];
                for (row, sums) in sums.chunks(weights.len()).enumerate() {
                    let combined: Ext = weights
                        .iter()
                        .zip(sums)
                        .map(|(&weight, &sum)| weight * F::from_i32(sum))
                        .sum();
                    total += by_column[row / by_row.len()] * by_row[row % by_row.len()] * combined;
                }
            }
            (claim, total)
        };
        self.runs.iter().zip(checks).map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::begin, *};

    #[test]
    fn entries_fill_their_range_and_cannot_wrap_and_pack_to_104_bits() {
        let shapes = [
            (1, 127, 14, 1),
            (3072, 10, 24, 1),
            (11008, 2, 45, 1),
            (30720, 1, 66, 1),
            (30721, 1, 66, 2),
        ];
        for (len, bound, count, spans) in shapes {
            let projector = Projector::draw(len, &mut begin("test", &[]));
            assert_eq!((projector.base, projector.spans().len()), (2 * bound + 1, spans), "{len}");
            assert_eq!(projector.vectors().len(), count);
            assert!(u128::from(projector.base).pow(projector.vectors().len() as u32) >= 1 << 104);
            assert!((projector.span as u64 * u64::from(bound)) << 15 <= u64::from(MAX_SUM));
            let entries = || projector.vectors().flatten().map(|&entry| i32::from(entry));
            assert!(entries().all(|entry| entry.unsigned_abs() <= bound));
            if len > 1 {
                assert_eq!(
                    [entries().min(), entries().max()],
                    [Some(-(bound as i32)), Some(bound as i32)]
                );
            }
        }
    }
}
