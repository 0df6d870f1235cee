//! One of its proofs, from traces that are already on the GPU.

use anyhow::Result;
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use openvm_cuda_backend::{GpuBackend, GpuProverConfig};
use openvm_stark_backend::{
    StarkEngine,
    prover::{ColMajorMatrix, DeviceDataTransporter},
};
use warpsum_openvm::Config;
use warpsum_zkvm::{PROVER_PHASES, PhaseTimer};

use super::{engine, settings};
use crate::{
    job::Job,
    measurement::{Figures, median},
};

/// Its spans for each of our phases. Both of the first two are encoding.
const SPANS: [&str; 8] = [
    "stacked_matrix",
    "rs_code_matrix",
    "merkle_tree",
    "prover.rap_constraints.logup_gkr",
    "prover.rap_constraints.round0",
    "prover.rap_constraints.mle_rounds",
    "prover.openings.stacked_reduction",
    "prover.openings.whir",
];

pub fn segment(job: &Job, runs: u32) -> Result<Figures> {
    if job.is_lean {
        return measure(job, runs, GpuProverConfig::default());
    }
    let fastest = |cache_stacked_matrix| measure(job, runs, settings(cache_stacked_matrix, false));
    Ok(fastest(false)?.or_faster(fastest(true)?))
}

fn measure(job: &Job, runs: u32, settings: GpuProverConfig) -> Result<Figures> {
    let engine = engine(job.key.params.clone(), settings);
    let transport: &dyn DeviceDataTransporter<Config, GpuBackend> = engine.device();
    let mut loaded = job.load(&engine, |rows| {
        Ok(transport.transport_matrix_to_device(&ColMajorMatrix::from_row_major(rows)))
    })?;
    let stream = engine.device().device_ctx.stream.clone();
    stream.synchronize()?;
    let first = Some(loaded.prove(loaded.traces(), None)?.time);
    let time = median(runs, || loaded.prove(loaded.traces(), None))?.time;

    // Phases and memory come from one more run, since watching them slows it.
    let (recorder, traces) = (DebuggingRecorder::new(), loaded.take_traces());
    let timer = PhaseTimer::new(SPANS).waiting_with(move || _ = stream.synchronize());
    let mut spans =
        metrics::with_local_recorder(&recorder, || loaded.prove(traces, Some(timer)))?.phases;
    let (_, stacking) = spans.remove(0);
    spans[0].1 += stacking;
    let phases =
        PROVER_PHASES.into_iter().zip(spans).map(|(name, (_, time))| (name, time)).collect();
    let peaks = recorder.snapshotter().snapshot().into_vec().into_iter().filter_map(
        |(key, _, _, value)| match value {
            DebugValue::Gauge(bytes) if key.key().name() == "gpu_mem.local_peak_bytes" => {
                Some(bytes.0 as usize)
            }
            _ => None,
        },
    );
    Ok(Figures { time, peak_bytes: peaks.max(), phases, first, until_compiled: None })
}
