use std::slice::ChunksExact;

use p3_field::ExtensionField;
use warpsum_device::{
    Buffer, Error, Grid, Plain, Result, Span, SpanMut, Stream, ensure_shape, kernel,
};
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
        first_row: u32,
        rows: u32,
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
    nodes: MerkleNodes<F>,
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
        let nodes = MerkleNodes::new(stream, poseidon2, [Ok(rows.clone())], log_group)?;
        Ok(Self { rows, nodes })
    }

    /// The commitment.
    pub fn root(&self) -> Digest<F> {
        self.nodes.root
    }

    /// The number of leaves.
    pub fn leaves(&self) -> usize {
        self.nodes.leaves()
    }

    /// Opens any number of leaves, in one transfer.
    pub fn open(&self, stream: &Stream, queries: &[u32]) -> Result<Openings<F>> {
        self.nodes.open(stream, [Ok(self.rows.clone())], queries)
    }
}

/// A [`MerkleTree`] without its rows. It is handed them as slabs of one size, from the first row
/// on, and drops each slab before it asks for the next.
#[derive(Debug)]
pub struct MerkleNodes<F> {
    /// The level of n nodes starts at n, in bit-reversed order as the rows are.
    nodes: Buffer<Digest<F>>,
    log_group: usize,
    root: Digest<F>,
}

impl<F: HashField> MerkleNodes<F> {
    /// As [`MerkleTree::new`].
    pub fn new<E: ExtensionField<F> + Plain>(
        stream: &Stream,
        poseidon2: &Poseidon2<F>,
        slabs: impl IntoIterator<Item = Result<Matrix<E>>>,
        log_group: usize,
    ) -> Result<Self> {
        let leaves_of = |slab: Result<Matrix<E>>| {
            let digests = poseidon2.hash_rows(stream, &slab?)?;
            let rows = digests.len();
            ensure_shape!(
                rows.is_power_of_two() && rows.ilog2() as usize >= log_group,
                "{rows} rows do not make a binary tree with 2^{log_group} rows in a leaf"
            );
            (0..log_group).rev().try_fold(digests, |digests, log_stride| {
                poseidon2.compress_strided(stream, digests.span(), 1 << log_stride)
            })
        };
        let by_slab = slabs.into_iter().map(leaves_of).collect::<Result<Vec<_>>>()?;
        let leaves: usize = by_slab.iter().map(Buffer::len).sum();
        ensure_shape!(
            leaves.is_power_of_two() && leaves << log_group <= 1 << 31,
            "{leaves} leaves of 2^{log_group} rows do not make a binary tree of up to 2^31 rows"
        );

        let (mut nodes, mut next) = (stream.alloc(2 * leaves)?, leaves);
        for digests in by_slab {
            stream.copy(nodes.span_mut().slice(next..next + digests.len()), digests.span())?;
            next += digests.len();
        }
        poseidon2.fill_levels(stream, &mut nodes)?;
        let root = stream.download(nodes.span().slice(1..2))?[0];
        Ok(Self { nodes, log_group, root })
    }

    /// The commitment.
    pub fn root(&self) -> Digest<F> {
        self.root
    }

    fn leaves(&self) -> usize {
        self.nodes.len() / 2
    }

    /// As [`MerkleTree::open`], given the same rows again.
    pub fn open<E: ExtensionField<F> + Plain>(
        &self,
        stream: &Stream,
        slabs: impl IntoIterator<Item = Result<Matrix<E>>>,
        queries: &[u32],
    ) -> Result<Openings<F>> {
        let (leaves, depth) = (self.leaves(), self.leaves().ilog2());
        let last = queries.iter().max().map_or(0, |&leaf| leaf as usize);
        ensure_shape!(last < leaves, "a tree of {leaves} leaves has no leaf {last}");
        let (queries, path_words) = (stream.upload(queries)?, depth as usize * RATE);

        let (mut gathered, mut first_row) = (None, 0);
        for slab in slabs {
            let slab = slab?;
            let [entry_words, width] = row_words(&slab)?;
            ensure_shape!(width > 0, "a matrix with no columns cannot be opened");
            let words =
                queries.len().saturating_mul(((width as usize) << self.log_group) + path_words);
            let (first_width, openings) = match &mut gathered {
                Some(gathered) => gathered,
                None => gathered.insert((width, stream.alloc(words)?)),
            };
            ensure_shape!(width == *first_width, "the slabs of a tree have different widths");
            let kernel = GatherOpenings {
                matrix: slab.share(stream)?.flatten(),
                nodes: stream.reads(self.nodes.span())?,
                queries: queries.span(),
                openings: openings.span_mut(),
                width,
                entry_words,
                log_group: self.log_group as u32,
                depth,
                first_row: first_row as u32,
                rows: slab.height() as u32,
            };
            stream.launch(&kernel, Grid::Threads(words))?;
            first_row += slab.height();
        }
        let rows = leaves << self.log_group;
        let other_rows = || Error::Shape(format!("a tree of {rows} rows was given {first_row}"));
        let (width, openings) = gathered.filter(|_| first_row == rows).ok_or_else(other_rows)?;
        let (width, words) = (width as usize, openings.to_vec()?);
        Ok(Openings { words, width, row_words: width << self.log_group, path_words })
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
