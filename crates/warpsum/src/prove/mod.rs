//! `warpsum prove`, in this process or through a pool of workers.

mod arguments;
mod run;

use std::{panic, thread, time::Instant};

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use warpsum_device::DeviceChoice;
use warpsum_files::check_writable;
use warpsum_zkvm::{
    AGGREGATION_PHASES, AggregationKey, Aggregator, Coordinator, Error, Input, MemoryLimit,
    PhaseTimer, Pool, Prover, Verifier,
};

pub use self::arguments::Arguments;
use self::run::Run;
use crate::{devices::Target, ensure_distinct, pool, report::Report};

/// What a coordinator does itself.
const COORDINATOR_PHASES: [&str; 4] = ["key", "program", "metering", "verification"];

pub fn run(
    arguments: &Arguments,
    device: Target,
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
        _ if arguments.relayed => Some((MemoryLimit::of_gpu(usize::MAX), pool::relayed()?)),
        Some(devices) => {
            report.fact("workers", devices.len());
            Some((pool::smallest_share(&devices)?, pool::spawn(&devices)?))
        }
        None => None,
    };
    let is_alone = pool.is_none();
    let outcome = match pool {
        Some(pool) => coordinate(arguments, &input, device, pool, &mut report),
        None => alone(arguments, &input, device, &mut report),
    };
    outcome.map_err(with_advice)?;
    let mut stages = timer.totals();
    stages.retain(|(name, _)| arguments.stark || !AGGREGATION_PHASES.contains(name));
    stages.retain(|(name, _)| is_alone || COORDINATOR_PHASES.contains(name));
    report.phases(&stages, start.elapsed());
    Ok(report)
}

/// Adds what to try, if memory may have run out.
pub fn with_advice(error: anyhow::Error) -> anyhow::Error {
    if !error.downcast_ref().is_some_and(Error::may_be_for_lack_of_memory) {
        return error;
    }
    anyhow!(
        "{error:#}\n       --max-memory is by default what is free at the start. Give the prover more, \
         or cut smaller segments with --segment-max-memory or --log-height"
    )
}

fn alone(arguments: &Arguments, input: &Input, device: Target, report: &mut Report) -> Result<()> {
    let (loaded, opened) = rayon::join(|| arguments.load(), || device.open_with_limit());
    let ((guest, vm), (stream, limit)) = (loaded?, opened?);
    let vm = limit.fit(vm)?;
    stream.device().set_budget(limit.budget_for(&vm));
    report.field("device", stream.device().to_string());
    thread::scope(|scope| {
        let aggregator = || Aggregator::new(&stream.device().stream()?, &vm);
        let aggregator = arguments.stark.then(|| scope.spawn(aggregator));
        let prover = Prover::new(&stream, &vm, &guest)?;
        let verifier = prover.verifier();
        Run::open(arguments, &verifier, input)?.finish(report, |checkpoint, watch| {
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
    device: Target,
    (limit, pool): (MemoryLimit, Pool),
    report: &mut Report,
) -> Result<()> {
    let (guest, vm) = arguments.load()?;
    let (vm, mut pool) =
        (limit.at_most(device.max_memory).fit(vm)?, pool.with_max_memory(device.max_memory));
    let coordinator = Coordinator::new(&mut pool, (&vm, &guest, input), arguments.stark)?;
    let open = device.open_if_needed();
    let key = arguments.stark.then(|| AggregationKey::new(&open, &vm)).transpose()?;
    let verifier = Verifier::new(open, &vm, &guest)?;
    Run::open(arguments, &verifier, input)?.finish(report, |checkpoint, watch| {
        let (progress, stark) = coordinator.prove(checkpoint, key.as_ref(), watch)?;
        Ok((progress, stark.zip(key)))
    })
}
