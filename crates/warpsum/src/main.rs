//! The `warpsum` command line.

mod doctor;
mod prove;
mod report;
mod verify;

use std::{io, path::Path, process::ExitCode};

use anyhow::Result;
use clap::{Args, Parser, Subcommand, builder::RangedU64ValueParser};
use tracing::Level;
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};
use warpsum_device::{Device, DeviceChoice, Stream};
use warpsum_zkvm::{
    DEFAULT_LOG_HEIGHT, Guest, LOG_HEIGHTS, PROVER_PHASES, PhaseTimer, Vm, app_params,
};

/// Proves OpenVM programs on the GPU.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where kernels run: auto, host, cuda or cuda:N
    #[arg(long, global = true, env = "WARPSUM_DEVICE", default_value_t)]
    device: DeviceChoice,
    /// Print the result as one line of JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Prove(prove::Arguments),
    Verify(verify::Arguments),
    /// Describe this build and its devices, and run a short self-test
    Doctor,
}

/// What the prover and the verifier must agree on.
#[derive(Args)]
struct KeyArguments {
    /// The stacked height as a power of two, from 19 to 24; give `prove` and `verify` the same
    /// [default: 21, or 19 for the built-in guest]
    #[arg(long, value_name = "H", value_parser = log_heights())]
    log_height: Option<usize>,
}

fn log_heights() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(*LOG_HEIGHTS.start() as u64..=*LOG_HEIGHTS.end() as u64)
}

impl KeyArguments {
    /// The guest at `program`, or the built-in one, and the VM for it.
    fn load(&self, program: Option<&Path>) -> Result<(Guest, Vm)> {
        let (guest, log_height) = match program {
            Some(path) => (Guest::read(path)?, DEFAULT_LOG_HEIGHT),
            None => (Guest::builtin()?, *LOG_HEIGHTS.start()),
        };
        Ok((guest, Vm::new(app_params(self.log_height.unwrap_or(log_height))?)?))
    }
}

fn open_device(choice: DeviceChoice) -> Result<Stream> {
    let device = Device::open(choice)?;
    eprintln!("device: {device}");
    Ok(device.stream()?)
}

/// Sends Warpsum's warnings to stderr, and times its phases.
fn watch_phases() -> PhaseTimer {
    let before = ["key", "program", "execution", "traces", "upload"];
    let timer = PhaseTimer::new(before.into_iter().chain(PROVER_PHASES).chain(["verification"]));
    let ours = |level| Targets::new().with_target("warpsum", level);
    let warnings =
        fmt::layer().with_writer(io::stderr).with_ansi(false).without_time().with_target(false);
    tracing_subscriber::registry()
        .with(timer.clone().with_filter(ours(Level::INFO)))
        .with(warnings.with_filter(ours(Level::WARN)))
        .init();
    timer
}

fn main() -> ExitCode {
    let Cli { command, device, json } = Cli::parse();
    let timer = watch_phases();
    let report = match command {
        Command::Prove(arguments) => prove::run(&arguments, device, &timer),
        Command::Verify(arguments) => verify::run(&arguments, device),
        Command::Doctor => doctor::run(device),
    };
    match report.and_then(|report| report.print(json)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
