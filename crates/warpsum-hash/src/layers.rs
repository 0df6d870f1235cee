//! The steps of a Merkle tree: hashing rows, and compressing one layer of digests.

use std::array;

use p3_field::ExtensionField;
use warpsum_device::{Buffer, Grid, Plain, Result, Span, SpanMut, Stream, ensure_shape, kernel};
use warpsum_field::{DeviceField, Matrix};

use crate::{Digest, HashField, Poseidon2, RATE, round_constants::KernelConstants};

kernel! {
    unsafe struct HashRows<'a, F: DeviceField> {
        constants: KernelConstants,
        matrix: Span<'a, F>,
        digests: SpanMut<'a, Digest<F>>,
        offsets: [u64; RATE],
        width: u32,
        entry_words: u32,
    }

    unsafe struct CompressPairs<'a, F: DeviceField> {
        constants: KernelConstants,
        children: Span<'a, Digest<F>>,
        parents: SpanMut<'a, Digest<F>>,
        stride: u64,
    }
}

/// How many words of `F` an entry has, and how many a row.
pub(crate) fn row_words<F: HashField, E: ExtensionField<F> + Plain>(
    matrix: &Matrix<E>,
) -> Result<[u32; 2]> {
    const {
        assert!(
            RATE.is_multiple_of(E::DIMENSION) && size_of::<E>() == E::DIMENSION * size_of::<F>()
        )
    };
    let width = matrix.width();
    ensure_shape!(width < (1 << 31) / E::DIMENSION, "rows of {width} are too long to hash");
    Ok([E::DIMENSION as u32, (width * E::DIMENSION) as u32])
}

impl<F: HashField> Poseidon2<F> {
    /// Hashes each row with a sponge that overwrites its rate and does not pad. An entry in the
    /// extension is hashed as its coefficients.
    pub fn hash_rows<E: ExtensionField<F> + Plain>(
        &self,
        stream: &Stream,
        matrix: &Matrix<E>,
    ) -> Result<Buffer<Digest<F>>> {
        let mut digests = stream.alloc(matrix.height())?;
        self.hash_rows_into(stream, matrix, digests.span_mut()).map(|()| digests)
    }

    /// For a matrix of `stride` · 2^`log_group` rows: digest i is the root of the tree over the
    /// hashes of rows i, i + `stride`, i + 2 · `stride`, …
    pub fn hash_row_groups<E: ExtensionField<F> + Plain>(
        &self,
        stream: &Stream,
        matrix: &Matrix<E>,
        log_group: usize,
    ) -> Result<Buffer<Digest<F>>> {
        let height = matrix.height();
        ensure_shape!(
            height > 0 && height.trailing_zeros() as usize >= log_group,
            "{height} rows do not make groups of 2^{log_group}"
        );
        (0..log_group).try_fold(self.hash_rows(stream, matrix)?, |digests, _| {
            self.compress_strided(stream, digests.span(), height >> log_group)
        })
    }

    /// In each run of 2 · `stride` digests, compresses digest i with digest i + `stride`.
    pub fn compress_strided(
        &self,
        stream: &Stream,
        digests: Span<'_, Digest<F>>,
        stride: usize,
    ) -> Result<Buffer<Digest<F>>> {
        let len = digests.len();
        ensure_shape!(
            stride > 0 && len.is_multiple_of(stride.saturating_mul(2)),
            "{len} digests do not pair up {stride} apart"
        );
        let mut parents = stream.alloc(len / 2)?;
        self.compress_into(stream, stream.reads(digests)?, parents.span_mut(), stride)
            .map(|()| parents)
    }

    /// Compresses digests 0 and 1, 2 and 3, and so on.
    pub fn compress_adjacent(
        &self,
        stream: &Stream,
        digests: Span<'_, Digest<F>>,
    ) -> Result<Buffer<Digest<F>>> {
        self.compress_strided(stream, digests, 1)
    }

    /// `digests` has one for each row.
    pub(crate) fn hash_rows_into<E: ExtensionField<F> + Plain>(
        &self,
        stream: &Stream,
        matrix: &Matrix<E>,
        digests: SpanMut<'_, Digest<F>>,
    ) -> Result<()> {
        let ([entry_words, width], height) = (row_words(matrix)?, matrix.height());
        let kernel = HashRows {
            constants: self.kernel_constants(),
            matrix: matrix.share(stream)?.flatten(),
            digests,
            offsets: array::from_fn(|i| {
                ((i - i % E::DIMENSION) * height + i % E::DIMENSION) as u64
            }),
            width,
            entry_words,
        };
        stream.launch_variant(&kernel, self.variant(stream), Grid::Threads(height))
    }

    /// `stride` divides the number of `parents`, and there are twice as many `children`.
    pub(crate) fn compress_into(
        &self,
        stream: &Stream,
        children: Span<'_, Digest<F>>,
        parents: SpanMut<'_, Digest<F>>,
        stride: usize,
    ) -> Result<()> {
        let (constants, grid) = (self.kernel_constants(), Grid::Threads(parents.len()));
        let kernel = CompressPairs { constants, children, parents, stride: stride as u64 };
        stream.launch_variant(&kernel, self.variant(stream), grid)
    }
}
