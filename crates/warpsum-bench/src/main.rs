//! Times Warpsum, beside OpenVM's GPU prover when built with the `peer` feature.

mod kernels;
mod measurement;
#[cfg(feature = "peer")]
mod peer;
mod segment;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use warpsum_device::Stream;
use warpsum_hash::Arithmetic;
use warpsum_zkvm::{DEFAULT_LOG_HEIGHT, Input};

use crate::{measurement::Measurement, segment::SegmentCase};

/// Runs Warpsum's benchmarks on the device that WARPSUM_DEVICE names.
#[derive(Parser)]
pub struct Options {
    /// Run only the cases whose names contain one of these
    filters: Vec<String>,
    /// The `benchmarks/guest` folder of OpenVM's repository, for the standard segment cases
    #[arg(long, value_name = "DIR")]
    guests: Option<PathBuf>,
    /// Also time the first segment of this ELF
    #[arg(long, value_name = "ELF")]
    program: Option<PathBuf>,
    /// Its input, as for `warpsum prove`
    #[arg(long, value_name = "HEX|FILE", requires = "program")]
    input: Option<String>,
    /// Its stacked height, as a power of two
    #[arg(long, value_name = "H", default_value_t = DEFAULT_LOG_HEIGHT, requires = "program")]
    log_height: usize,
    /// Timed runs after one warm-up; the median is reported
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Leave OpenVM's prover out, as when profiling
    #[arg(long)]
    no_peer: bool,
    /// Print one line of JSON for each case
    #[arg(long)]
    json: bool,
}

type Case<'a> = (String, Box<dyn FnOnce() -> Result<Measurement> + 'a>);

fn cases<'a>(stream: &'a Stream, options: &'a Options) -> Result<Vec<Case<'a>>> {
    let hash = move |arithmetic| Box::new(move || kernels::hash_rows(stream, arithmetic, options));
    let mut cases: Vec<Case<'a>> = vec![
        ("device/upload".into(), Box::new(|| kernels::upload(stream, options))),
        ("hash/rows".into(), hash(None)),
        ("hash/rows-integer".into(), hash(Some(Arithmetic::Integer))),
    ];
    let mut segments = options.guests.as_deref().map_or(Ok(Vec::new()), SegmentCase::standard)?;
    if let Some(program) = &options.program {
        let input = options.input.as_deref().map(Input::from_argument).transpose()?;
        segments.push(SegmentCase::custom(program, input.unwrap_or_default(), options.log_height));
    }
    for segment in segments {
        cases.push((segment.name(), Box::new(move || segment.measure(stream, options))));
    }
    cases.retain(|(name, _)| {
        options.filters.is_empty() || options.filters.iter().any(|f| name.contains(f))
    });
    Ok(cases)
}

fn main() -> Result<()> {
    let options = Options::parse();
    #[cfg(feature = "peer")]
    peer::restart_with_its_pool_settings()?;
    if options.guests.is_none() {
        eprintln!("skipped: the standard segment cases need --guests");
    }

    let stream = Stream::global()?;
    eprintln!("device: {}", stream.device());
    let cases = cases(&stream, &options)?;
    ensure!(!cases.is_empty(), "no case's name contains any of {:?}", options.filters);
    for (name, measure) in cases {
        let measurement = measure()?;
        if options.json {
            println!("{}", measurement.json(&name, &stream.device().info().name));
        } else {
            println!("{}", measurement.table(&name));
        }
        stream.device().trim()?;
    }
    Ok(())
}
