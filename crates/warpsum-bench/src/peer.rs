//! `openvm-cuda-backend` at its fastest settings.

use std::{env, os::unix::process::CommandExt, process::Command, sync::Arc};

use anyhow::{Context, Result};
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use openvm_cuda_backend::{BabyBearPoseidon2GpuEngine, GpuBackend, GpuProverConfig};
use openvm_stark_backend::{
    StarkEngine,
    p3_matrix::dense::RowMajorMatrix,
    prover::{ColMajorMatrix, CommittedTraceData, DeviceDataTransporter, TraceCommitter},
};
use warpsum_openvm::Config;
use warpsum_zkvm::{PROVER_PHASES, PhaseTimer};

use crate::{
    measurement::{Figures, median},
    segment::Job,
};

/// Its pool then maps 16 GiB at the start, and none while it proves.
const POOL_SETTINGS: [(&str, &str); 2] = [("VPMM_PAGE_SIZE", "4194304"), ("VPMM_PAGES", "4096")];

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

/// The peer reads these before `main`, so the program has to start again.
pub fn restart_with_its_pool_settings() -> Result<()> {
    let missing =
        Vec::from_iter(POOL_SETTINGS.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    if missing.is_empty() {
        return Ok(());
    }
    Err(Command::new(env::current_exe()?).args(env::args_os().skip(1)).envs(missing).exec())
        .context("cannot restart")
}

/// The faster of its two fastest settings.
pub fn measure(job: &Job, runs: u32) -> Result<Figures> {
    let both = [measure_with(job, runs, false)?, measure_with(job, runs, true)?];
    both.into_iter().min_by_key(|figures| figures.time).context("there are two")
}

fn measure_with(job: &Job, runs: u32, cache_stacked_matrix: bool) -> Result<Figures> {
    let mut engine = BabyBearPoseidon2GpuEngine::new(job.vm.key().params.clone());
    *engine.device_mut().prover_config_mut() = GpuProverConfig {
        cache_stacked_matrix,
        cache_rs_code_matrix: true,
        zerocheck_save_memory: false,
    };
    let (device, stream) = (engine.device(), engine.device().device_ctx.stream.clone());
    let transport: &dyn DeviceDataTransporter<Config, GpuBackend> = device;
    let upload = |rows: &RowMajorMatrix<_>| {
        transport.transport_matrix_to_device(&ColMajorMatrix::from_row_major(rows))
    };
    let (key, trace) = (transport.transport_pk_to_device(job.vm.key()), upload(&job.guest.trace()));
    let (commitment, data) = TraceCommitter::<GpuBackend>::commit(device, &[&trace])?;
    let program = CommittedTraceData::<GpuBackend> { commitment, trace, data: Arc::new(data) };
    let run = |timer| {
        let traces = job.segment.upload(&program, |rows| anyhow::Ok(upload(rows)))?;
        stream.synchronize()?;
        job.time(timer, || engine.prove(&key, traces))
    };
    let time = median(runs, || run(None))?.time;

    // Phases and memory come from one more run, since watching them slows it.
    let (recorder, watched) = (DebuggingRecorder::new(), stream.clone());
    let timer = PhaseTimer::new(SPANS).waiting_with(move || _ = watched.synchronize());
    let mut spans = metrics::with_local_recorder(&recorder, || run(Some(timer)))?.phases;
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
    Ok(Figures { time, peak_bytes: peaks.max(), phases })
}
