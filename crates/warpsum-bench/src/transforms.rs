//! The NTT and the low-degree extension of a matrix on the GPU.

use anyhow::{Result, ensure};
use p3_dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::PrimeCharacteristicRing;
use rayon::prelude::*;
use warpsum_device::Stream;
use warpsum_field::{BabyBear as F, Matrix, Ntt};

use crate::{
    Case, Options,
    kernels::noise,
    measurement::{Figures, Measurement, Peer, median},
};

const LOG_CELLS: usize = 28;

/// With a blowup the columns are values to extend, and without one, coefficients to evaluate.
pub struct Transform {
    pub log_rows: usize,
    pub log_blowup: usize,
    pub columns: Vec<F>,
    /// The last column's result, in order.
    pub expected: Vec<F>,
}

pub(crate) fn cases() -> Vec<Case<'static>> {
    let sizes = |(name, log_blowup)| {
        [16, 18, 20, 22, 24].map(|log_rows| {
            Case::new(format!("library/{name}-{log_rows}"), move |stream, options| {
                measure(stream, log_rows, log_blowup, options)
            })
        })
    };
    [("ntt", 0), ("lde", 1)].into_iter().flat_map(sizes).collect()
}

fn measure(
    stream: &Stream,
    log_rows: usize,
    log_blowup: usize,
    options: &Options,
) -> Result<Measurement> {
    let (rows, width) = (1 << log_rows, 1 << (LOG_CELLS - log_rows));
    let columns =
        Vec::from_par_iter((0..rows * width).into_par_iter().map(|i| F::from_u32(noise(i))));
    let (last, plonky3) = (columns[rows * (width - 1)..].to_vec(), Radix2DitParallel::default());
    let expected = if log_blowup == 0 { plonky3.dft(last) } else { plonky3.lde(last, log_blowup) };
    let job = Transform { log_rows, log_blowup, columns, expected };

    let (ntt, matrix) = (
        Ntt::new(stream, log_rows + log_blowup)?,
        Matrix::from_columns(stream, &job.columns, rows, width)?,
    );
    let ours = median(options.runs, || {
        let start = stream.record()?;
        let reversed = if log_blowup == 0 {
            ntt.evaluate(&matrix, 0)
        } else {
            ntt.extend(&matrix, log_blowup, F::ONE)
        }?;
        let transformed = stream.record()?;
        let ordered = reversed.bit_reversed(stream)?;
        let phases = vec![("to put it in order", stream.record()?.since(&transformed)?)];
        let last = ordered.span().slice(job.expected.len() * (width - 1)..);
        ensure!(stream.download(last)? == job.expected, "the result is not Plonky3's");
        Ok(Figures { time: transformed.since(&start)?, phases, ..Figures::default() })
    })?;
    let peer = match options.no_peer {
        #[cfg(feature = "peer")]
        false => Peer::of(crate::peer::transform(&job, options.runs)),
        _ => Peer::None,
    };
    Ok(Measurement {
        ours,
        peer,
        note: format!("2^{} x {width}, blowup 2^{}", job.log_rows, job.log_blowup),
    })
}
