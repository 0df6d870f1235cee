//! Builds for GPUs, OpenVM's trace generators included.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cargo, root, run};

/// Everything, in programs that need a GPU to start.
pub const WITH_TRACES: &str = "warpsum/gpu-traces,warpsum-bench/peer";
/// Our kernels alone, in a `warpsum` that starts anywhere.
pub const KERNELS_ONLY: &str = "warpsum/cuda";

/// OpenVM's published build scripts look for these crates' headers where its repository has them.
const HEADER_CRATES: [&str; 5] = [
    "openvm-circuit",
    "openvm-circuit-primitives",
    "openvm-poseidon2-air",
    "openvm-rv32-adapters",
    "openvm-rv32im-circuit",
];

/// The variables that OpenVM's CUDA crates need to build.
pub fn environment() -> Result<Vec<(&'static str, String)>> {
    let metadata = run(cargo().current_dir(root()).args([
        "metadata",
        "--format-version=1",
        "--all-features",
    ]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let include = |name: &str| {
        let package =
            metadata["packages"].as_array()?.iter().find(|package| package["name"] == name)?;
        let folder = Path::new(package["manifest_path"].as_str()?).with_file_name("cuda/include");
        Some(format!("-I{}", folder.display()))
    };
    let mut flags = Vec::from_iter(env::var("NVCC_APPEND_FLAGS"));
    for name in HEADER_CRATES {
        let flag = include(name).with_context(|| format!("cargo does not list {name}"))?;
        if !flags.iter().any(|flags| flags.contains(&flag)) {
            flags.push(flag);
        }
    }
    let architectures =
        Vec::from_iter(warpsum_build::architectures()?.iter().map(|sm| sm.0.to_string()));
    let libraries = env::var("CUDA_LIB_DIR").ok().or_else(runtime_folder);
    Ok(vec![
        ("NVCC_APPEND_FLAGS", flags.join(" ")),
        ("CUDA_ARCH", architectures.join(",")),
        ("CUDA_LIB_DIR", libraries.context("found no CUDA toolkit; put its nvcc on PATH")?),
    ])
}

/// Where the toolkit of the `nvcc` on `PATH` has the CUDA runtime.
fn runtime_folder() -> Option<String> {
    let bin =
        env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join("nvcc").is_file())?;
    let folders = ["lib64", "lib", "lib/x86_64-linux-gnu"].map(|name| bin.with_file_name(name));
    Some(
        folders
            .into_iter()
            .find(|folder| folder.join("libcudart.so").exists())?
            .display()
            .to_string(),
    )
}

/// A program that a build made.
pub struct Executable {
    pub name: String,
    pub path: PathBuf,
    /// Whether it is a test or an example.
    pub is_check: bool,
}

/// Builds the targets that `selection` names in cargo's words.
pub fn build(features: &str, selection: &[&str]) -> Result<Vec<Executable>> {
    let mut cargo = cargo();
    cargo.current_dir(root()).args([
        "build",
        "--release",
        "--locked",
        "--workspace",
        "--features",
        features,
    ]);
    // Naming a test brings in the features of dev-dependencies, so every task shares one build.
    cargo.args(["--message-format", "json-render-diagnostics", "--test", "device"]).args(selection);
    if env::var_os("CARGO_TARGET_DIR").is_none() {
        // A folder of its own, so that host and GPU builds do not replace each other.
        cargo.arg("--target-dir").arg(root().join("target/gpu"));
    }
    // OpenVM's generators spend much of their time on the host, and Plonky3 picks its vector
    // instructions when it is built.
    if features == WITH_TRACES && cfg!(target_arch = "x86_64") && env::var_os("RUSTFLAGS").is_none()
    {
        cargo.env("RUSTFLAGS", "-Ctarget-cpu=x86-64-v3");
    }
    let messages = run(cargo.envs(environment()?))?;
    let executable = |message: Value| {
        let is_check = message["target"]["kind"][0] != "bin";
        // A program's own unit tests would have its name, and none has any.
        let is_wanted = is_check || message["profile"]["test"] == false;
        is_wanted.then_some(Executable {
            name: message["target"]["name"].as_str()?.into(),
            path: message["executable"].as_str()?.into(),
            is_check,
        })
    };
    Ok(messages.lines().filter_map(|line| executable(serde_json::from_str(line).ok()?)).collect())
}

/// Builds one program, and returns where it is.
pub fn program(features: &str, name: &str) -> Result<PathBuf> {
    let built = build(features, &["--bin", name])?.into_iter().find(|built| built.name == name);
    built.map(|built| built.path).with_context(|| format!("cargo did not build {name}"))
}

/// Puts `warpsum` and its worker in `folder`.
pub fn install(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (features, name) in [(WITH_TRACES, "warpsum-worker"), (KERNELS_ONLY, "warpsum")] {
        let built = program(features, name)?;
        run(Command::new("install").arg("--strip").arg(built).arg(folder))?;
    }
    Ok(())
}
