//! Times Warpsum, beside its peers when built with the `peer` feature.

mod airs;
mod cnf;
mod guests;
mod job;
mod kernels;
mod measurement;
#[cfg(feature = "peer")]
mod peer;
mod programs;
mod segments;
mod sizes;
mod transforms;
mod workers;
mod zkml;

use std::{env, path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use clap::Parser;
use warpsum_device::Stream;
use warpsum_zkvm::{DEFAULT_LOG_HEIGHT, Guest, Input, Vm, app_params};

use crate::measurement::Measurement;

/// OpenVM's default, and that of Warpsum's worker.
#[cfg(feature = "peer")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Runs Warpsum's benchmarks on the device that WARPSUM_DEVICE names.
#[derive(Parser)]
struct Options {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
    /// The `benchmarks/guest` folder of OpenVM's repository, for the standard cases
    #[arg(long, value_name = "DIR")]
    guests: Option<PathBuf>,
    /// Also time this ELF: its first segment, its whole run, and its aggregation
    #[arg(long, value_name = "ELF")]
    program: Option<PathBuf>,
    /// Its input, as for `warpsum prove`
    #[arg(long, value_name = "HEX|FILE", requires = "program")]
    input: Option<String>,
    /// Its openvm.toml
    #[arg(long, value_name = "TOML", requires = "program")]
    config: Option<PathBuf>,
    /// Its stacked height, as a power of two
    #[arg(long, value_name = "H", default_value_t = DEFAULT_LOG_HEIGHT, requires = "program")]
    log_height: usize,
    /// Also time the encoding of this circuit, in AIGER or JSON
    #[arg(long, value_name = "FILE")]
    circuit: Option<PathBuf>,
    /// Timed runs after the warm-up; the median is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Leave the peers out, as when profiling
    #[arg(long)]
    no_peer: bool,
    /// Print one line of JSON for each case
    #[arg(long)]
    json: bool,
    /// Run this one case, in this process
    #[arg(long, hide = true)]
    only: Option<String>,
}

struct Case<'a> {
    name: String,
    measure: Box<Measure<'a>>,
}

type Measure<'a> = dyn FnOnce(&Stream, &Options) -> Result<Measurement> + 'a;

impl<'a> Case<'a> {
    fn new(
        name: impl Into<String>,
        measure: impl FnOnce(&Stream, &Options) -> Result<Measurement> + 'a,
    ) -> Self {
        Self { name: name.into(), measure: Box::new(measure) }
    }
}

impl Options {
    /// A case of this kind for the user's own program, if there is one.
    fn own_case(
        &self,
        kind: &str,
        measure: fn(Vm, (Guest, Input), &Stream, &Options) -> Result<Measurement>,
    ) -> Option<Case<'_>> {
        let (program, log_height) = (self.program.as_ref()?, self.log_height);
        let name = format!("{kind}/{}-{log_height}", program.file_stem()?.display());
        Some(Case::new(name, move |stream, options| {
            let input = options.input.as_deref().map(Input::from_argument).transpose()?;
            let vm = match &options.config {
                Some(config) => guests::configured(config, log_height)?,
                None => Vm::new(app_params(log_height)?)?,
            };
            measure(vm, (Guest::read(program)?, input.unwrap_or_default()), stream, options)
        }))
    }
}

/// With these the peer's pool maps 16 GiB before `main`, and none while it proves.
const PEER_POOL: [(&str, &str); 2] = [("VPMM_PAGE_SIZE", "4194304"), ("VPMM_PAGES", "4096")];

/// Each case has a process and an empty kernel cache of its own, so its first proof is a cold one.
fn run_apart(case: &str) -> Result<()> {
    let cache = tempfile::tempdir()?;
    let settings = PEER_POOL
        .map(|(name, value)| (name, value.as_ref()))
        .into_iter()
        .chain([("WARPSUM_CACHE", cache.path())]);
    let mut child = Command::new(env::current_exe()?);
    child.args(["--only", case]).args(env::args_os().skip(1));
    let status = child.envs(settings.filter(|(name, _)| env::var_os(name).is_none())).status()?;
    ensure!(status.success(), "{case} failed ({status})");
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut cases = kernels::cases()
        .into_iter()
        .chain(transforms::cases())
        .chain(sizes::cases())
        .chain(segments::cases(&options))
        .chain(airs::cases())
        .chain(programs::cases(&options))
        .chain(workers::cases(&options))
        .chain(zkml::cases())
        .chain(cnf::cases(&options));
    if let Some(Case { name, measure }) =
        options.only.as_ref().and_then(|only| cases.find(|case| case.name == *only))
    {
        let stream = Stream::global()?;
        let (measurement, device) = (measure(&stream, &options)?, &stream.device().info().name);
        println!(
            "{}",
            if options.json {
                measurement.json(&name, device).to_string()
            } else {
                measurement.table(&name, device)
            }
        );
        return Ok(());
    }

    if options.guests.is_none() {
        eprintln!("skipped: the cases of real guests need --guests");
    }
    let wanted = |case: &Case<'_>| {
        options.filters.is_empty() || options.filters.iter().any(|f| case.name.contains(f))
    };
    let cases = Vec::from_iter(cases.filter(wanted));
    ensure!(!cases.is_empty(), "no case's name contains any of {:?}", options.filters);
    cases.iter().try_for_each(|case| run_apart(&case.name))
}
