//! Its NTT, which works in place, and in order.

use std::time::Instant;

use anyhow::{Result, ensure};
use openvm_cuda_backend::{ntt::batch_ntt, prelude::F};
use openvm_cuda_common::{
    copy::{MemCopyD2H, MemCopyH2D},
    stream::GpuDeviceCtx,
};
use openvm_stark_backend::p3_field::{PrimeCharacteristicRing, PrimeField32 as _};
use p3_field::PrimeField32;
use rayon::prelude::*;

use crate::{
    measurement::{Figures, median},
    transforms::Transform,
};

/// Padding the columns with zeros is not timed.
pub fn transform(job: &Transform, runs: u32) -> Result<Figures> {
    let (device, rows) = (GpuDeviceCtx::for_current_device()?, 1 << job.log_rows);
    let mut padded = vec![F::ZERO; job.columns.len() << job.log_blowup];
    padded.par_chunks_mut(rows << job.log_blowup).zip(job.columns.par_chunks(rows)).for_each(
        |(padded, column)| {
            padded
                .iter_mut()
                .zip(column)
                .for_each(|(cell, given)| *cell = F::from_u32(given.as_canonical_u32()));
        },
    );
    let [log_rows, log_blowup, width] =
        [job.log_rows, job.log_blowup, job.columns.len() / rows].map(|n| n as u32);
    let mut result = None;
    let figures = median(runs, || {
        let buffer = result.insert(padded.to_device_on(&device)?);
        device.stream.synchronize()?;
        let start = Instant::now();
        if log_blowup > 0 {
            batch_ntt(buffer, log_rows, log_blowup, width, true, true, &device);
        }
        batch_ntt(buffer, log_rows + log_blowup, 0, width, true, false, &device);
        device.stream.synchronize()?;
        Ok(Figures { time: start.elapsed(), ..Figures::default() })
    })?;
    let values = result.map(|buffer| buffer.to_host_on(&device)).transpose()?.unwrap_or_default();
    let last = values[values.len() - job.expected.len()..].iter().map(F::as_canonical_u32);
    ensure!(
        last.eq(job.expected.iter().map(PrimeField32::as_canonical_u32)),
        "the result is not Plonky3's"
    );
    Ok(figures)
}
