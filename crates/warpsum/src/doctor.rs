//! What this build can do on this machine.

use std::process::Command;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde_json::json;
use warpsum_device::{Device, DeviceChoice, HAS_CUDA, cache_folder, gpu_count};

use crate::{devices::Target, report::Report, worker};

pub fn run(target: Target) -> Result<Report> {
    let mut report = Report::default();
    report.fact("version", env!("CARGO_PKG_VERSION"));
    report.line("gpu support", if HAS_CUDA { "built in" } else { "not built in" });
    report.field("gpu_support", HAS_CUDA);
    let absent = "not installed, so traces are made on the CPU";
    report.fact(
        "worker",
        worker::installed().map_or(absent.into(), |path| path.display().to_string()),
    );
    report.fact(
        "nvcc",
        nvcc_release().unwrap_or_else(|| "not found; only building for a GPU needs it".into()),
    );

    let mut devices = Vec::new();
    for choice in
        [DeviceChoice::Host].into_iter().chain((0..gpu_count().max(1)).map(DeviceChoice::Cuda))
    {
        match Device::open(choice) {
            Ok(device) => {
                report.line(&choice.to_string(), describe(&device));
                devices.push(
                    json!({ "device": choice.to_string(), "description": describe(&device) }),
                );
            }
            Err(error) => {
                if matches!(choice, DeviceChoice::Cuda(ordinal) if ordinal < gpu_count()) {
                    report.line(&choice.to_string(), &error);
                    devices
                        .push(json!({ "device": choice.to_string(), "error": error.to_string() }));
                } else {
                    report.fact("no gpu", error.to_string());
                }
            }
        }
    }
    report.field("devices", devices);

    let stream = target.open()?;
    report.fact(
        "compiler",
        stream
            .device()
            .compiler()
            .unwrap_or_else(|error| format!("{error}; proofs are slower without")),
    );
    report.fact(
        "cache",
        cache_folder()
            .map_or("none; set WARPSUM_CACHE".into(), |folder| folder.display().to_string()),
    );
    stream.self_test().with_context(|| format!("the self-test failed on {}", stream.device()))?;
    report.fact("self test", format!("passed on {}", stream.device().info().choice));
    Ok(report)
}

fn describe(device: &Device) -> String {
    let info = device.info();
    let Some(gpu) = &info.gpu else { return info.name.clone() };
    let (memory, (major, minor)) = (ByteSize(gpu.memory as u64), gpu.driver);
    let fp64 = if gpu.fast_fp64 { "fast" } else { "slow" };
    format!(
        "{}, sm_{}, {memory}, {fp64} FP64, driver for CUDA {major}.{minor}",
        info.name, gpu.architecture
    )
}

fn nvcc_release() -> Option<String> {
    let output = Command::new("nvcc").arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().find_map(|line| Some(line.split_once("release ")?.1.to_owned()))
}
