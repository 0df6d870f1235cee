//! Runs `prove` or `work` in `warpsum-worker`, which makes its traces on the GPU.
//!
//! OpenVM's GPU code opens CUDA before `main` and aborts if it cannot. With that in a process of its
//! own, `warpsum` starts on any machine, and lives to say what became of the worker.

use std::{
    env,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{self, Command},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};
use warpsum_device::{Device, DeviceChoice, gpu_count};
use warpsum_zkvm::HAS_GPU_TRACES;

use crate::interrupt;

const WORKER: &str = "warpsum-worker";
/// Set for a worker, to the process that started it.
const PARENT: &str = "WARPSUM_PARENT";
const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

/// If `device` is a GPU and a worker is installed: that program, set to see only this GPU, and the GPU.
pub fn command_for(device: DeviceChoice) -> Option<(Command, DeviceChoice)> {
    let ordinal = match device {
        _ if HAS_GPU_TRACES => return None,
        DeviceChoice::Host => return None,
        DeviceChoice::Auto => 0,
        DeviceChoice::Cuda(ordinal) => ordinal,
    };
    if ordinal >= gpu_count() {
        return None;
    }
    let Some(path) = installed() else {
        eprintln!(
            "warning: there is no {WORKER} beside this program, so traces are made on the CPU, \
             many times slower; `cargo xtask install` builds both"
        );
        return None;
    };
    // OpenVM uses the first GPU that it sees.
    let visible = env::var(VISIBLE_GPUS).ok();
    let gpu = visible.as_deref().and_then(|list| list.split(',').nth(ordinal as usize));
    let mut command = Command::new(path);
    command.env(VISIBLE_GPUS, gpu.map_or(ordinal.to_string(), str::to_owned));
    Some((command, DeviceChoice::Cuda(ordinal)))
}

pub fn unstarted(worker: &Command) -> String {
    format!("cannot start {}", worker.get_program().display())
}

/// Has a worker run this process's command, if there is one for `device`, and returns its exit status.
pub fn delegate(device: DeviceChoice) -> Result<Option<u8>> {
    let Some((mut worker, gpu)) = command_for(device) else { return Ok(None) };
    worker.args(env::args_os().skip(1)).env(PARENT, process::id().to_string());
    let mut worker = worker.spawn().with_context(|| unstarted(&worker))?;
    _ = interrupt::DELEGATE.set(Pid::from_child(&worker));
    let status = worker.wait()?;
    match status.code().map(|code| code as u8) {
        Some(code @ (0..=2 | interrupt::STATUS)) => Ok(Some(code)),
        // Until CUDA has opened, the worker has no handler of its own.
        None if status.signal() == Some(Signal::INT.as_raw()) => Ok(Some(interrupt::STATUS)),
        _ => {
            // OpenVM aborts on a GPU that cannot be used. Opening it says why.
            Device::open(gpu)?;
            bail!(
                "the worker for {gpu} died ({status}); any segments that it finished are kept, and \
                 the same command goes on from them. If memory ran out, try a lower --max-memory"
            )
        }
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
