//! The stacked commitment.

use std::ops::Range;

use tracing::info_span;
use warpsum_device::{Error, Result, Spare, Stream, ensure_shape};
use warpsum_field::{Coefficients, DeviceField, MAX_LOG_SKIP, MIN_ROWS_APART, Matrix, Ntt};
use warpsum_hash::{Digest, HashField, MerkleNodes, Openings, Poseidon2};

use crate::stacked::Stacked;

/// Columns are encoded in batches of about this many cells, which bounds the scratch memory.
const BATCH_CELLS: usize = 1 << 25;

/// The sizes of a commitment, all as powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Each run of this many rows holds the values of one polynomial on a subgroup. With zero, a
    /// column is a plain multilinear polynomial. At most 6.
    pub log_skip: usize,
    /// The height of the stacked matrix, which no committed matrix may pass.
    pub log_height: usize,
    /// How much longer a codeword is than its column.
    pub log_blowup: usize,
    /// The rows in a Merkle leaf, and the variables that a round of WHIR binds. At least 1.
    pub log_fold: usize,
}

impl Shape {
    fn codeword_rows(self) -> usize {
        1 << (self.log_height + self.log_blowup)
    }
}

/// Commits to matrices and opens them, on one stream.
#[derive(Debug)]
pub struct Scheme<F: HashField> {
    pub(crate) stream: Stream,
    pub(crate) shape: Shape,
    pub(crate) poseidon2: Poseidon2<F>,
    pub(crate) ntt: Ntt<F>,
}

/// What the prover keeps of a commitment: the matrices, the Merkle tree of their codeword, and
/// while there is room the codeword too.
#[derive(Debug)]
pub struct Commitment<F> {
    pub(crate) shape: Shape,
    pub(crate) members: Vec<Member<F>>,
    tree: MerkleNodes<F>,
    codeword: Spare<Matrix<F>>,
    width: usize,
}

/// A committed matrix.
#[derive(Debug)]
pub(crate) struct Member<F> {
    /// If it is shorter than a run, with its rows spaced out to fill one.
    pub(crate) matrix: Matrix<F>,
    /// Its height before any spacing.
    pub(crate) log_height: usize,
    /// Where its first column starts when the stacked columns lie end to end.
    pub(crate) start: usize,
}

impl<F: HashField> Commitment<F> {
    /// What the verifier is given.
    pub fn root(&self) -> Digest<F> {
        self.tree.root()
    }

    /// The number of stacked columns.
    pub fn width(&self) -> usize {
        self.width
    }
}

impl<F: HashField> Scheme<F> {
    /// Checks the shape, and prepares the encoder for it.
    pub fn new(stream: &Stream, shape: Shape, poseidon2: Poseidon2<F>) -> Result<Self> {
        let Shape { log_skip, log_height, log_blowup, log_fold } = shape;
        ensure_shape!(
            log_skip <= MAX_LOG_SKIP,
            "l_skip is {log_skip}; the limit is {MAX_LOG_SKIP}"
        );
        ensure_shape!(
            log_skip <= log_height && (1..=log_height).contains(&log_fold),
            "2^{log_height} stacked rows cannot skip {log_skip} variables and fold {log_fold}"
        );
        let ntt = Ntt::new(stream, log_height.saturating_add(log_blowup))?;
        Ok(Self { stream: stream.clone(), shape, poseidon2, ntt })
    }

    /// Commits to `matrices`, which come tallest first and whose heights are powers of two.
    pub fn commit(&self, matrices: &[&Matrix<F>]) -> Result<Commitment<F>> {
        let Self { stream, shape, .. } = self;
        let (members, cells) = place(stream, *shape, matrices)?;
        let width = cells.div_ceil(1 << shape.log_height);
        let whole = || {
            let codeword = self.encode(&members, width, 0..shape.codeword_rows())?;
            Ok((self.hash([Ok(codeword.clone())])?, Some(codeword)))
        };
        let (tree, codeword) = match whole() {
            Err(Error::OutOfMemory { .. }) => (self.hash(self.slabs(&members, width))?, None),
            outcome => outcome?,
        };
        let codeword = Spare::new(stream.device(), codeword);
        Ok(Commitment { shape: *shape, members, tree, codeword, width })
    }

    /// The rows of the codeword that `queries` name, with their paths.
    pub(crate) fn answer(
        &self,
        commitment: &Commitment<F>,
        queries: &[u32],
    ) -> Result<Openings<F>> {
        let Commitment { members, tree, codeword, width, .. } = commitment;
        match codeword.get().map(|codeword| tree.open(&self.stream, [Ok(codeword)], queries)) {
            None | Some(Err(Error::OutOfMemory { .. })) => {
                tree.open(&self.stream, self.slabs(members, *width), queries)
            }
            Some(outcome) => outcome,
        }
    }

    fn hash(&self, slabs: impl IntoIterator<Item = Result<Matrix<F>>>) -> Result<MerkleNodes<F>> {
        let _phase = info_span!("merkle").entered();
        MerkleNodes::new(&self.stream, &self.poseidon2, slabs, self.shape.log_fold)
    }

    /// The codeword one coset at a time, which takes no more memory than the matrices do.
    fn slabs(
        &self,
        members: &[Member<F>],
        width: usize,
    ) -> impl Iterator<Item = Result<Matrix<F>>> {
        let all = self.shape.codeword_rows();
        let rows = MIN_ROWS_APART.max(1 << self.shape.log_height).min(all);
        (0..all).step_by(rows).map(move |first| self.encode(members, width, first..first + rows))
    }

    fn encode(
        &self,
        members: &[Member<F>],
        width: usize,
        range: Range<usize>,
    ) -> Result<Matrix<F>> {
        let _phase = info_span!("encode").entered();
        let (log_skip, height, rows) =
            (self.shape.log_skip, 1 << self.shape.log_height, range.len());
        let stacked = Stacked::new(&self.stream, members.iter().map(|m| (m.start, &m.matrix)))?;
        let batch = (BATCH_CELLS / height).clamp(1, width);
        let mut codeword = self.stream.alloc(width * rows)?;
        let mut messages = self.stream.alloc(batch * height)?;
        for first in (0..width).step_by(batch) {
            let count = batch.min(width - first);
            stacked.messages(
                log_skip,
                first * height,
                messages.span_mut().slice(..count * height),
            )?;
            let messages = Coefficients::columns(messages.span().slice(..count * height), height);
            let columns = codeword.span_mut().slice(first * rows..(first + count) * rows);
            self.ntt.encode_rows(messages, range.clone(), columns)?;
        }
        // The span should end when the work does.
        self.stream.synchronize()?;
        Matrix::new(codeword, rows, width)
    }

    pub(crate) fn check_own(&self, commitments: &[&Commitment<F>]) -> Result<()> {
        ensure_shape!(!commitments.is_empty(), "there is no commitment to open");
        for Commitment { shape, .. } in commitments {
            ensure_shape!(*shape == self.shape, "a commitment has {shape:?}, not {:?}", self.shape);
        }
        Ok(())
    }
}

/// Lays the matrices end to end, and returns them with their number of cells.
fn place<F: DeviceField>(
    stream: &Stream,
    shape: Shape,
    matrices: &[&Matrix<F>],
) -> Result<(Vec<Member<F>>, usize)> {
    let sorted = matrices.is_sorted_by(|a, b| a.height() >= b.height());
    ensure_shape!(sorted, "matrices must be committed tallest first");
    let (mut members, mut cells) = (Vec::with_capacity(matrices.len()), 0);
    for &matrix in matrices {
        let (height, limit) = (matrix.height(), shape.log_height);
        ensure_shape!(
            height.is_power_of_two() && height <= 1 << limit,
            "a matrix has {height} rows, which is no power of two up to the stacked height, 2^{limit}"
        );
        let matrix = match (1 << shape.log_skip) / height {
            0 | 1 => matrix.clone(),
            spacing => matrix.spaced(stream, spacing)?,
        };
        let start = cells;
        cells += matrix.span().len();
        members.push(Member { matrix, log_height: height.ilog2() as usize, start });
    }
    ensure_shape!(cells > 0, "there is nothing to commit to");
    Ok((members, cells))
}
