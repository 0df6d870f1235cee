//! The `warpsum` command line.

mod doctor;
mod prove;
mod report;
mod telemetry;
mod verify;

use std::{
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand, builder::RangedU64ValueParser};
use warpsum_device::{Device, DeviceChoice, Stream};
use warpsum_zkvm::{DEFAULT_LOG_HEIGHT, Guest, LOG_HEIGHTS, Vm, app_params};

use crate::telemetry::Telemetry;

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
    /// Write the phases as a timeline that ui.perfetto.dev opens
    #[arg(long, global = true, value_name = "FILE")]
    trace: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Prove(prove::Arguments),
    Verify(verify::Arguments),
    /// Describe this build and its devices, and run a short self-test
    Doctor,
}

impl Command {
    /// Every file that the command reads or writes.
    fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Prove(arguments) => arguments.sources().chain(arguments.out()).collect(),
            Self::Verify(arguments) => arguments.sources().collect(),
            Self::Doctor => Vec::new(),
        }
    }
}

/// Checks that writing `output`, which `option` names, replaces none of `others`.
fn ensure_distinct(
    output: &Path,
    others: impl IntoIterator<Item = PathBuf>,
    option: &str,
) -> Result<()> {
    let resolved = |path: &Path| path.canonicalize().or_else(|_| path::absolute(path)).ok();
    let clash = others.into_iter().any(|other| resolved(&other) == resolved(output));
    ensure!(!clash, "that would replace {}; name another file with {option}", output.display());
    Ok(())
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

fn run(Cli { command, device, json, trace }: Cli) -> Result<()> {
    if let Some(trace) = &trace {
        ensure_distinct(trace, command.files(), "--trace")?;
    }
    let telemetry = Telemetry::start(trace.as_deref())?;
    let report = match command {
        Command::Prove(arguments) => prove::run(&arguments, device, &telemetry.timer),
        Command::Verify(arguments) => verify::run(&arguments, device),
        Command::Doctor => doctor::run(device),
    };
    // The timeline of a run that failed is worth having too.
    let written = telemetry.finish();
    report?.print(json)?;
    written
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
