//! The command line that `warpsum` and `warpsum-worker` share.

mod cnf;
mod devices;
mod doctor;
mod help;
mod interrupt;
mod key;
mod pool;
mod prove;
mod report;
mod telemetry;
mod verify;
mod worker;
mod zkml;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::{FromArgMatches, Parser, Subcommand};
use warpsum_device::exit_at_once;
use warpsum_files::destination;

use crate::{
    devices::{Devices, Target},
    report::{Report, reserve_stdout},
    telemetry::Telemetry,
};

/// Proves OpenVM programs and model layers on the GPU, and encodes circuits as CNF.
#[derive(Parser)]
#[command(name = "warpsum", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where kernels run: auto, host, cuda or cuda:N. Given cuda:all or a list like cuda:0,cuda:2,
    /// `prove` keeps a worker on each, and other commands use the first
    #[arg(
        long = "device",
        global = true,
        value_name = "DEVICE",
        env = "WARPSUM_DEVICE",
        default_value = "auto"
    )]
    devices: Devices,
    /// The most of each device's memory to use, as in 8GiB [default: all that is free]
    #[arg(long, global = true, value_name = "SIZE")]
    max_memory: Option<ByteSize>,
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
    #[command(subcommand)]
    Zkml(zkml::Command),
    Cnf(cnf::Arguments),
    /// Describe this build and its devices, and run a short self-test
    Doctor,
    /// Print the script that completes these commands in a shell
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Work(pool::Arguments),
}

impl Command {
    /// Every file that the command reads or writes.
    fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Prove(arguments) => arguments.sources().chain(arguments.outputs()).collect(),
            Self::Verify(arguments) => arguments.sources().collect(),
            Self::Zkml(command) => command.files(),
            Self::Cnf(arguments) => arguments.files(),
            Self::Doctor | Self::Completions { .. } | Self::Work(_) => Vec::new(),
        }
    }
}

/// Checks that writing `output`, which `option` names, replaces none of `others`.
fn ensure_distinct(
    output: &Path,
    others: impl IntoIterator<Item = PathBuf>,
    option: &str,
) -> Result<()> {
    let clash = others.into_iter().any(|other| destination(&other) == destination(output));
    ensure!(!clash, "that would replace {}; name another file with {option}", output.display());
    Ok(())
}

/// Returns the exit status.
fn run(Cli { command, devices, max_memory, json, trace }: Cli) -> Result<u8> {
    match &command {
        Command::Prove(arguments) if arguments.out().is_some() => {
            interrupt::answer_with("the same command goes on from any segments that it finished")
        }
        Command::Work(_) => {}
        _ => interrupt::answer_with("no file is left half written"),
    }
    if let (Command::Prove(arguments), &Devices::One(device)) = (&command, &devices)
        && !arguments.relayed
        && let Some(status) = worker::delegate(device)?
    {
        return Ok(status);
    }
    let choice = worker::join_parent()?.unwrap_or(devices.first());
    let device = Target { choice, max_memory: max_memory.map(|size| size.as_u64() as usize) };
    if let Some(trace) = &trace {
        ensure_distinct(trace, command.files(), "--trace")?;
    }
    let (telemetry, stdout) = (Telemetry::start(trace.as_deref())?, reserve_stdout()?);
    let report = match command {
        Command::Prove(arguments) => {
            prove::run(&arguments, device, devices.of_workers(), &telemetry.timer)
        }
        Command::Verify(arguments) => verify::run(&arguments, device),
        Command::Zkml(command) => command.run(device),
        Command::Cnf(arguments) => cnf::run(&arguments, device, (&stdout, json)),
        Command::Doctor => doctor::run(device),
        Command::Completions { shell } => return help::completions(shell, &stdout).map(|()| 0),
        Command::Work(arguments) => pool::work(&arguments, choice).map(|()| Report::default()),
    };
    // The timeline of a run that failed is worth having too.
    let written = telemetry.finish();
    report?.print(stdout, json)?;
    written.map(|()| 0)
}

/// Runs the command that this process was started with.
pub fn main() -> ! {
    let cli = Cli::from_arg_matches(&help::command().get_matches());
    let outcome = run(cli.unwrap_or_else(|error| error.exit()));
    // A guest's last line may have no end.
    _ = io::stdout().flush();
    exit_at_once(outcome.unwrap_or_else(|error| {
        _ = writeln!(io::stderr(), "error: {error:#}");
        1
    }))
}
