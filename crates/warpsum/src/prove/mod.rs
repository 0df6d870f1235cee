//! `warpsum prove`, in this process or through a pool of workers.

mod arguments;
mod session;

use std::{panic, thread, time::Instant};

use anyhow::Result;
use bytesize::ByteSize;
use warpsum_device::DeviceChoice;
use warpsum_files::check_writable;
use warpsum_zkvm::{
    AGGREGATION_PHASES, AggregationKey, Aggregator, Coordinator, Input, PhaseTimer, Pool, Prover,
    Verifier,
};

pub use self::arguments::Arguments;
use self::session::Session;
use crate::{ensure_distinct, open_device, open_if_needed, pool, report::Report};

/// What a coordinator does itself.
const COORDINATOR_PHASES: [&str; 4] = ["key", "program", "metering", "verification"];

pub fn run(
    arguments: &Arguments,
    device: DeviceChoice,
    workers: Option<Vec<DeviceChoice>>,
    timer: &PhaseTimer,
) -> Result<Report> {
    let start = Instant::now();
    for path in arguments.outputs() {
        ensure_distinct(&path, arguments.sources(), "--out")?;
        check_writable(&path)?;
    }
    let input =
        arguments.input.as_deref().map(Input::from_argument).transpose()?.unwrap_or_default();

    let mut report = Report::default();
    let pool = match workers {
        _ if arguments.relayed => Some(pool::relayed()?),
        Some(devices) => {
            report.fact("workers", devices.len());
            Some(pool::spawn(&devices)?)
        }
        None => None,
    };
    let is_alone = pool.is_none();
    match pool {
        Some(pool) => coordinate(arguments, &input, device, pool, &mut report)?,
        None => alone(arguments, &input, device, &mut report)?,
    }
    let mut stages = timer.totals();
    stages.retain(|(name, _)| arguments.stark || !AGGREGATION_PHASES.contains(name));
    stages.retain(|(name, _)| is_alone || COORDINATOR_PHASES.contains(name));
    report.phases(&stages, start.elapsed());
    Ok(report)
}

fn alone(
    arguments: &Arguments,
    input: &Input,
    device: DeviceChoice,
    report: &mut Report,
) -> Result<()> {
    let (loaded, stream) = rayon::join(|| arguments.load(), || open_device(device));
    let ((guest, vm), stream) = (loaded?, stream?);
    report.field("device", stream.device().to_string());
    thread::scope(|scope| {
        let aggregator = || Aggregator::new(&stream.device().stream()?, &vm);
        let aggregator = arguments.stark.then(|| scope.spawn(aggregator));
        let prover = Prover::new(&stream, &vm, &guest)?;
        let verifier = prover.verifier();
        Session::open(arguments, &verifier, input)?.run(report, |checkpoint, watch| {
            let progress = checkpoint.prove(&prover, watch)?;
            let Some(aggregator) = aggregator else { return Ok((progress, None)) };
            let aggregator = aggregator.join().unwrap_or_else(|p| panic::resume_unwind(p))?;
            Ok((progress, Some((checkpoint.stark_proof(&aggregator)?, aggregator.key()))))
        })
    })?;
    let peak = stream.device().memory_usage().peak;
    report.line("peak memory", format!("{} on the device", ByteSize(peak as u64)));
    report.field("peak_bytes", peak);
    Ok(())
}

fn coordinate(
    arguments: &Arguments,
    input: &Input,
    device: DeviceChoice,
    mut pool: Pool,
    report: &mut Report,
) -> Result<()> {
    let (guest, vm) = arguments.load()?;
    let coordinator = Coordinator::new(&mut pool, (&vm, &guest, input), arguments.stark)?;
    let open = open_if_needed(device);
    let key = arguments.stark.then(|| AggregationKey::new(&open, &vm)).transpose()?;
    let verifier = Verifier::new(open, &vm, &guest)?;
    Session::open(arguments, &verifier, input)?.run(report, |checkpoint, watch| {
        let (progress, stark) = coordinator.prove(checkpoint, key.as_ref(), watch)?;
        Ok((progress, stark.zip(key)))
    })
}
