use std::slice::ChunksExact;

use p3_field::ExtensionField;
use warpsum_device::{Buffer, Grid, Plain, Result, Span, SpanMut, Stream, ensure_shape, kernel};
use warpsum_field::{DeviceField, Matrix};

use crate::{
    Digest, HashField, Poseidon2, RATE, layers::row_words, round_constants::WarpPermutation,
};

const LEVELS_PER_BLOCK: u32 = 6;

kernel! {
    unsafe struct CompressLevels<'a, F: DeviceField> {
        permutation: Span<'a, WarpPermutation<F>>,
        nodes: SpanMut<'a, Digest<F>>,
        levels: u64,
    }

    unsafe struct GatherOpenings<'a, F: DeviceField> {
        matrix: Span<'a, F>,
        nodes: Span<'a, Digest<F>>,
        queries: Span<'a, u32>,
        openings: SpanMut<'a, F>,
        width: u32,
        entry_words: u32,
        log_group: u32,
        depth: u32,
    }
}

impl<F: HashField> Poseidon2<F> {
    /// Fills each level of `nodes` from the one below it.
    fn fill_levels(&self, stream: &Stream, nodes: &mut Buffer<Digest<F>>) -> Result<()> {
        let mut size = nodes.len() / 2;
        while size > stream.device().info().resident_warps {
            let (above, below) = nodes.span_mut().split_at(size);
            self.compress_into(
                stream,
                below.into_shared().slice(..size),
                above.slice(size / 2..),
                size / 2,
            )?;
            size /= 2;
        }
        let permutation = stream.upload(&[self.for_warps()])?;
        while size > 1 {
            let levels = size.ilog2().min(LEVELS_PER_BLOCK);
            size >>= levels;
            let kernel = CompressLevels {
                permutation: permutation.span(),
                nodes: nodes.span_mut(),
                levels: levels.into(),
            };
            stream.launch(&kernel, Grid::Blocks(size))?;
        }
        Ok(())
    }
}

/// A Merkle tree over the rows of a codeword, whose entries are in `F` or its extension.
///
/// With n leaves, leaf i is the root of a small tree over the hashes of rows i, i + n, i + 2n, …,
/// which a query opens together. Those small trees are not kept.
#[derive(Debug)]
pub struct MerkleTree<F, E = F> {
    rows: Matrix<E>,
    /// The level of n nodes starts at n, in bit-reversed order as the rows are.
    nodes: Buffer<Digest<F>>,
    log_group: u32,
    root: Digest<F>,
}

impl<F: HashField, E: ExtensionField<F> + Plain> MerkleTree<F, E> {
    /// Commits to `rows`, which lie in bit-reversed order as [`Ntt`](warpsum_field::Ntt) leaves
    /// them, or [`Matrix::bit_reversed`]. Each leaf covers 2^`log_group` rows.
    pub fn new(
        stream: &Stream,
        poseidon2: &Poseidon2<F>,
        rows: Matrix<E>,
        log_group: usize,
    ) -> Result<Self> {
        let height = rows.height();
        ensure_shape!(
            height.is_power_of_two() && (log_group..32).contains(&(height.ilog2() as usize)),
            "{height} rows do not make a binary tree with 2^{log_group} rows in a leaf"
        );
        let mut digests = poseidon2.hash_rows(stream, &rows)?;
        for log_stride in (0..log_group).rev() {
            digests = poseidon2.compress_strided(stream, digests.span(), 1 << log_stride)?;
        }

        let leaves = digests.len();
        let mut nodes = stream.alloc(2 * leaves)?;
        stream.copy(nodes.span_mut().slice(leaves..), digests.span())?;
        poseidon2.fill_levels(stream, &mut nodes)?;
        let root = stream.download(nodes.span().slice(1..2))?[0];
        Ok(Self { rows, nodes, log_group: log_group as u32, root })
    }

    /// The commitment.
    pub fn root(&self) -> Digest<F> {
        self.root
    }

    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.nodes.len() / 2
    }

    /// Opens any number of leaves, in one transfer.
    pub fn open(&self, stream: &Stream, queries: &[u32]) -> Result<Openings<F>> {
        let leaves = self.leaves();
        let last = queries.iter().max().map_or(0, |&leaf| leaf as usize);
        ensure_shape!(last < leaves, "a tree of {leaves} leaves has no leaf {last}");
        let ([entry_words, width], depth) = (row_words(&self.rows)?, leaves.ilog2());
        ensure_shape!(width > 0, "a matrix with no columns cannot be opened");
        let (row_words, path_words) = ((width as usize) << self.log_group, depth as usize * RATE);

        stream.share(&self.nodes)?;
        let queries = stream.upload(queries)?;
        let mut openings = stream.alloc(queries.len().saturating_mul(row_words + path_words))?;
        let grid = Grid::Threads(openings.len());
        let kernel = GatherOpenings {
            matrix: self.rows.share(stream)?.flatten(),
            nodes: self.nodes.span(),
            queries: queries.span(),
            openings: openings.span_mut(),
            width,
            entry_words,
            log_group: self.log_group,
            depth,
        };
        stream.launch(&kernel, grid)?;
        Ok(Openings { words: openings.to_vec()?, width: width as usize, row_words, path_words })
    }
}

/// The answers to some queries of one tree.
#[derive(Clone, Debug)]
pub struct Openings<F> {
    words: Vec<F>,
    width: usize,
    row_words: usize,
    path_words: usize,
}

/// The answer to one query.
#[derive(Clone, Debug)]
pub struct Opening<'a, F> {
    /// The leaf's rows, in the codeword's natural order. An entry in the extension is its coefficients.
    pub rows: ChunksExact<'a, F>,
    /// The siblings, from the leaf up.
    pub path: &'a [Digest<F>],
}

impl<F> Openings<F> {
    /// The answers, in the order of the queries.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Opening<'_, F>> {
        self.words.chunks_exact(self.row_words + self.path_words).map(|words| {
            let (rows, path) = words.split_at(self.row_words);
            Opening { rows: rows.chunks_exact(self.width), path: path.as_chunks().0 }
        })
    }
}
