//! Both ends of a pool of workers: `warpsum work`, and the pool that `warpsum prove` makes.

use std::{
    env, io,
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
};

use anyhow::{Context, Result};
use clap::Args;
use warpsum_device::{Device, DeviceChoice, gpu_count, gpu_memory};
use warpsum_zkvm::{MemoryLimit, Pool, serve};

use crate::{prove::with_advice, worker};

/// Prove tasks from the socket on stdin, until it closes
#[derive(Args)]
pub struct Arguments {
    /// What the device is called outside this process
    #[arg(long)]
    known_as: Option<DeviceChoice>,
}

pub fn work(arguments: &Arguments, device: DeviceChoice) -> Result<()> {
    let (socket, name) = (socket_on_stdin()?, arguments.known_as.unwrap_or(device));
    if let Some((mut worker, gpu)) = worker::command_for(device) {
        worker.args(["work", "--device", "cuda:0", "--known-as", &gpu.to_string()]);
        return Err(worker.exec()).with_context(|| worker::unstarted(&worker));
    }
    let open = move || {
        let device = Device::open(device)?;
        eprintln!("worker: {name} ({})", device.info().name);
        Ok(device.stream()?)
    };
    Ok(serve(socket, open, |error| with_advice(error.into()).to_string())?)
}

/// What the worker with the least memory has, if nothing else uses its GPU.
pub fn smallest_share(devices: &[DeviceChoice]) -> Result<MemoryLimit> {
    let mut shares = Vec::new();
    for device in devices {
        let ordinal = match device {
            DeviceChoice::Cuda(ordinal) => *ordinal,
            DeviceChoice::Auto if gpu_count() > 0 => 0,
            _ => continue,
        };
        shares.push(gpu_memory(ordinal)? / devices.iter().filter(|&other| other == device).count());
    }
    Ok(shares.into_iter().min().map_or(MemoryLimit::NONE, MemoryLimit::of_gpu))
}

/// A worker on each device.
pub fn spawn(devices: &[DeviceChoice]) -> Result<Pool> {
    let program = env::current_exe().context("cannot find this program, to start its workers")?;
    let worker = |device: &DeviceChoice| {
        let mut command = Command::new(&program);
        command.args(["work", "--device", &device.to_string()]);
        (format!("the worker on {device}"), command)
    };
    Ok(Pool::spawn(devices.iter().map(worker))?)
}

/// The workers of the `warpsum-ray` that started this process.
pub fn relayed() -> Result<Pool> {
    Ok(Pool::relayed(socket_on_stdin()?)?)
}

fn socket_on_stdin() -> Result<UnixStream> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().context("stdin is not a socket; only Warpsum itself runs this command")?;
    Ok(socket)
}
