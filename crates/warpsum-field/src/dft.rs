//! Plonky3's DFT interface over [`Ntt`].

use std::sync::Arc;

use p3_dft::TwoAdicSubgroupDft;
use p3_matrix::{
    Matrix as _,
    bitrev::{BitReversedMatrixView, BitReversibleMatrix},
    dense::RowMajorMatrix,
};
use parking_lot::Mutex;
use warpsum_device::{Result, Stream};

use crate::{DeviceField, Matrix, Ntt};

/// A [`TwoAdicSubgroupDft`] that gives the same results as Plonky3's own. Each call uploads its
/// matrix and downloads the result, and needs device memory for twice the result.
///
/// The default runs on [`Stream::global`]. Clones share their twiddles.
///
/// # Panics
/// The trait has no errors. Its methods panic if a height is no power of two, as Plonky3's do, and
/// if the device fails or is full. [`Ntt`] returns those as errors.
#[derive(Clone, Debug, Default)]
pub struct Dft<F> {
    stream: Option<Stream>,
    ntt: Arc<Mutex<Option<Arc<Ntt<F>>>>>,
}

impl<F: DeviceField> Dft<F> {
    /// One that runs on `stream`.
    pub fn new(stream: &Stream) -> Self {
        Self { stream: Some(stream.clone()), ..Self::default() }
    }

    fn ntt(&self, stream: &Stream, log_size: usize) -> Result<Arc<Ntt<F>>> {
        let mut kept = self.ntt.lock();
        match &*kept {
            Some(ntt) if ntt.max_log_size() >= log_size => Ok(ntt.clone()),
            _ => Ok(kept.insert(Arc::new(Ntt::new(stream, log_size)?)).clone()),
        }
    }

    fn on_device(
        &self,
        input: RowMajorMatrix<F>,
        log_blowup: usize,
        transform: impl FnOnce(&Ntt<F>, Matrix<F>) -> Result<Matrix<F>>,
    ) -> RowMajorMatrix<F> {
        let (height, width) = (input.height(), input.width());
        if input.values.is_empty() {
            return input;
        }
        let run = || {
            let stream = self.stream.clone().map_or_else(Stream::global, Ok)?;
            let ntt = self.ntt(&stream, log_blowup.saturating_add(height.ilog2() as usize))?;
            let result =
                transform(&ntt, Matrix::from_rows(&stream, &input.values, height, width)?)?;
            result.to_rows(&stream)
        };
        let values =
            run().unwrap_or_else(|error| panic!("cannot transform {height} rows: {error}"));
        RowMajorMatrix::new(values, width)
    }
}

impl<F: DeviceField> TwoAdicSubgroupDft<F> for Dft<F> {
    type Evaluations = BitReversedMatrixView<RowMajorMatrix<F>>;

    fn dft_batch(&self, coefficients: RowMajorMatrix<F>) -> Self::Evaluations {
        self.on_device(coefficients, 0, |ntt, matrix| ntt.evaluate(&matrix, 0)).bit_reverse_rows()
    }

    fn idft_batch(&self, values: RowMajorMatrix<F>) -> RowMajorMatrix<F> {
        self.coset_idft_batch(values, F::ONE)
    }

    fn coset_idft_batch(&self, values: RowMajorMatrix<F>, shift: F) -> RowMajorMatrix<F> {
        self.on_device(values, 0, |ntt, matrix| ntt.interpolate(&matrix, shift.inverse()))
    }

    fn coset_lde_batch(
        &self,
        values: RowMajorMatrix<F>,
        added_bits: usize,
        shift: F,
    ) -> Self::Evaluations {
        self.on_device(values, added_bits, |ntt, matrix| ntt.extend(&matrix, added_bits, shift))
            .bit_reverse_rows()
    }
}
