//! The project's chores: `cargo xtask --help`.

mod bundle;
mod chart;
mod cluster;
mod gpu;
mod guests;
mod interop;
mod kernels;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build `warpsum` and its worker for this machine's GPUs, and install both
    Install {
        /// Where to put them [default: cargo's own bin folder]
        #[arg(long, value_name = "DIR")]
        into: Option<PathBuf>,
    },
    /// Print the shell variables that a build with the `gpu-traces` feature needs
    Env,
    /// Compile the kernels with nvcc; print registers, spills and instruction counts
    Kernels {
        /// Folders of cuda/ [default: all]
        #[arg(value_parser = warpsum_build::LIBRARIES)]
        libraries: Vec<String>,
    },
    /// Put the GPU tests and benchmarks in bundle/, for a GPU machine with no Rust
    Bundle {
        /// The `benchmarks/guest` folder of OpenVM's repository, whose programs to take along
        #[arg(long, value_name = "DIR")]
        guests: Option<PathBuf>,
        /// Leave the tests out
        #[arg(long)]
        no_tests: bool,
    },
    /// Build and run the benchmarks, beside OpenVM's GPU prover if this machine has a GPU
    #[command(disable_help_flag = true)]
    Bench {
        /// For the benchmark; try --help
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Prove on a real Ray of two nodes on loopback, with the host device
    ClusterTest {
        /// For pytest
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Test the downstream projects in ci/interop, which use single crates beside SP1 and Plonky3
    Interop {
        /// Folders of ci/interop [default: all]
        #[arg(value_parser = interop::PROJECTS)]
        projects: Vec<String>,
        /// Time them on this machine's GPU instead; SP1's GPU prover needs CMake and NVTX's headers
        #[arg(long)]
        bench: bool,
    },
    /// Draw docs/segments.svg
    Chart {
        /// What `bench --json` printed
        results: PathBuf,
    },
    /// Compile the project's own guests with clang and lld
    Guests,
}

fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Runs a command that must succeed, and returns what it printed unless that goes elsewhere.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn install(folder: Option<PathBuf>) -> Result<()> {
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folder =
        folder.or(cargo_home.map(|home| home.join("bin"))).context("name a folder with --into")?;
    gpu::install(&folder)?;
    println!("installed warpsum and warpsum-worker in {}", folder.display());
    Ok(())
}

fn print_environment() -> Result<()> {
    for (name, value) in gpu::environment()? {
        println!("export {name}={}", shlex::try_quote(&value)?);
    }
    Ok(())
}

fn bench(arguments: &[String]) -> Result<()> {
    let mut bench = cargo();
    bench.args(["run", "--release", "--package", "warpsum-bench", "--"]);
    if Command::new("nvidia-smi").output().is_ok_and(|output| output.status.success()) {
        bench = Command::new(gpu::program(gpu::WITH_TRACES, "warpsum-bench")?);
    }
    run(bench.args(arguments).stdout(Stdio::inherit())).map(drop)
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Install { into } => install(into),
        Task::Env => print_environment(),
        Task::Kernels { libraries } => kernels::report(&libraries),
        Task::Bundle { guests, no_tests } => bundle::build(guests.as_deref(), !no_tests),
        Task::Bench { arguments } => bench(&arguments),
        Task::ClusterTest { arguments } => cluster::test(&arguments),
        Task::Interop { projects, bench } => interop::check(&projects, bench),
        Task::Chart { results } => chart::draw(&results),
        Task::Guests => guests::build(),
    }
}
