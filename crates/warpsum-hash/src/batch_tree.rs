//! A Merkle tree over host matrices of several heights, laid out as Plonky3's is.

use p3_matrix::Matrix as HostMatrix;
use rayon::prelude::*;
use warpsum_device::{Buffer, Grid, Result, Span, SpanMut, Stream, ensure_shape, kernel};
use warpsum_field::{DeviceField, Matrix};

use crate::{Digest, HashField, Poseidon2};

/// Rows go to the device in pieces of about this many values, so no matrix has to fit there.
const PIECE: usize = 1 << 24;

kernel! {
    unsafe struct GatherDigests<'a, F: DeviceField> {
        nodes: Span<'a, Digest<F>>,
        positions: Span<'a, u64>,
        picked: SpanMut<'a, Digest<F>>,
    }
}

/// What [`Mmcs`](crate::Mmcs) keeps of a commitment: the matrices on the host, and the digests on
/// the device.
#[derive(Debug)]
pub struct BatchTree<F, M> {
    pub(crate) matrices: Vec<M>,
    /// Each level from the leaves up, padded with a zero digest to an even length.
    nodes: Buffer<Digest<F>>,
    starts: Vec<usize>,
}

impl<F: HashField, M: HostMatrix<F>> BatchTree<F, M> {
    /// A matrix joins the level that has as many nodes as it has rows.
    pub(crate) fn new(stream: &Stream, poseidon2: &Poseidon2<F>, matrices: Vec<M>) -> Result<Self> {
        let leaves = matrices.iter().map(M::height).max().unwrap_or(0);
        ensure_shape!(leaves > 0, "there are no rows to commit to");
        let sizes = Vec::from_iter(std::iter::successors(Some(leaves), |&n| {
            (n > 1).then(|| n.div_ceil(2))
        }));
        for height in matrices.iter().map(M::height) {
            ensure_shape!(
                sizes.contains(&height),
                "no level of a tree over {leaves} rows has {height} nodes"
            );
        }
        let mut starts = vec![0];
        for (level, size) in sizes.iter().enumerate() {
            starts.push(starts[level] + size.next_multiple_of(2));
        }

        let mut nodes = stream.zeros(starts[sizes.len()])?;
        for (level, &size) in sizes.iter().enumerate() {
            let (below, rest) = nodes.span_mut().split_at(starts[level]);
            let (children, parents) =
                (below.into_shared().slice(starts[level.saturating_sub(1)]..), rest.slice(..size));
            let joining = Vec::from_iter(matrices.iter().filter(|matrix| matrix.height() == size));
            if level == 0 {
                hash_side_by_side(stream, poseidon2, &joining, parents)?;
            } else if joining.is_empty() {
                poseidon2.compress_into(stream, children, parents, 1)?;
            } else {
                let mut halves = stream.alloc(2 * size)?;
                let (compressed, hashed) = halves.span_mut().split_at(size);
                poseidon2.compress_into(stream, children, compressed, 1)?;
                hash_side_by_side(stream, poseidon2, &joining, hashed)?;
                poseidon2.compress_into(stream, halves.span(), parents, size)?;
            }
        }
        Ok(Self { matrices, nodes, starts })
    }

    /// The number of levels below the root.
    pub(crate) fn depth(&self) -> usize {
        self.starts.len() - 2
    }

    /// The number of nodes on a level, with its padding.
    pub(crate) fn level_len(&self, level: usize) -> usize {
        self.starts[level + 1] - self.starts[level]
    }

    /// The digests at these levels and indices, in one transfer.
    pub(crate) fn digests(
        &self,
        nodes: impl IntoIterator<Item = (usize, usize)>,
    ) -> Result<Vec<Digest<F>>> {
        let position = |(level, index): (usize, usize)| {
            ensure_shape!(index < self.level_len(level), "level {level} has no node {index}");
            Ok((self.starts[level] + index) as u64)
        };
        let stream = self.nodes.stream();
        let positions =
            stream.upload(&nodes.into_iter().map(position).collect::<Result<Vec<_>>>()?)?;
        let mut picked = stream.alloc(positions.len())?;
        let kernel = GatherDigests {
            nodes: self.nodes.span(),
            positions: positions.span(),
            picked: picked.span_mut(),
        };
        stream.launch(&kernel, Grid::Threads(positions.len()))?;
        picked.to_vec()
    }
}

/// Hashes row i of all the matrices together into `digests[i]`.
fn hash_side_by_side<F: HashField>(
    stream: &Stream,
    poseidon2: &Poseidon2<F>,
    matrices: &[&impl HostMatrix<F>],
    mut digests: SpanMut<'_, Digest<F>>,
) -> Result<()> {
    let (height, width) =
        (digests.len(), matrices.iter().map(|matrix| matrix.width()).sum::<usize>());
    let piece_rows = (PIECE / width.max(1)).clamp(1, height);
    let mut piece = F::zero_vec(piece_rows * width);
    for first in (0..height).step_by(piece_rows) {
        let rows = piece_rows.min(height - first);
        let piece = &mut piece[..rows * width];
        let copy = |(row, values): (usize, &mut [F])| {
            let mut start = 0;
            for matrix in matrices {
                let own = values[start..start + matrix.width()].iter_mut();
                if let Some(given) = matrix.row(first + row) {
                    own.zip(given).for_each(|(value, given)| *value = given);
                }
                start += matrix.width();
            }
        };
        let rows_per_task = (1 << 14) / width.max(1);
        piece.par_chunks_mut(width.max(1)).with_min_len(rows_per_task).enumerate().for_each(copy);
        let matrix = Matrix::from_rows(stream, piece, rows, width)?;
        poseidon2.hash_rows_into(stream, &matrix, digests.reborrow().slice(first..first + rows))?;
    }
    Ok(())
}
