//! Runs `prove` in `warpsum-worker`, which makes its traces on the GPU.
//!
//! OpenVM's GPU code opens CUDA before `main` and aborts if it cannot. With that in a process of its
//! own, `warpsum` starts on any machine, and lives to say what became of the worker.

use std::{
    env,
    path::PathBuf,
    process::{self, Command},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};
use warpsum_device::{DeviceChoice, gpu_count};
use warpsum_zkvm::HAS_GPU_TRACES;

const WORKER: &str = "warpsum-worker";
/// Set for a worker, to the process that started it.
const PARENT: &str = "WARPSUM_PARENT";
const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

/// Has a worker run this process's command, if `device` is a GPU and a worker is installed,
/// and returns its exit status.
pub fn delegate(device: DeviceChoice) -> Result<Option<u8>> {
    let ordinal = match device {
        _ if HAS_GPU_TRACES => return Ok(None),
        DeviceChoice::Host => return Ok(None),
        DeviceChoice::Auto => 0,
        DeviceChoice::Cuda(ordinal) => ordinal,
    };
    if ordinal >= gpu_count() {
        return Ok(None);
    }
    let Some(path) = installed() else {
        eprintln!(
            "warning: there is no {WORKER} beside this program, so traces are made on the CPU, \
             many times slower; `cargo xtask install` builds both"
        );
        return Ok(None);
    };
    // OpenVM uses the first GPU that it sees.
    let visible = env::var(VISIBLE_GPUS).ok();
    let gpu = visible.as_deref().and_then(|list| list.split(',').nth(ordinal as usize));
    let status = Command::new(&path)
        .args(env::args_os().skip(1))
        .env(VISIBLE_GPUS, gpu.map_or(ordinal.to_string(), str::to_owned))
        .env(PARENT, process::id().to_string())
        .status()
        .with_context(|| format!("cannot start {}", path.display()))?;
    match status.code() {
        Some(code @ 0..=2) => Ok(Some(code as u8)),
        _ => bail!(
            "the worker for cuda:{ordinal} died ({status}); any segments that it finished are \
             kept, and the same command goes on from them"
        ),
    }
}

/// The worker beside this program.
pub fn installed() -> Option<PathBuf> {
    env::current_exe().ok().map(|own| own.with_file_name(WORKER)).filter(|path| path.is_file())
}

/// In a worker, ties its life to its parent's, and returns the one GPU that it sees.
pub fn join_parent() -> Result<Option<DeviceChoice>> {
    let Some(parent) = env::var(PARENT).ok().filter(|_| HAS_GPU_TRACES) else { return Ok(None) };
    set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(parent == Pid::as_raw(getppid()).to_string(), "the worker's parent has gone");
    Ok(Some(DeviceChoice::Cuda(0)))
}
