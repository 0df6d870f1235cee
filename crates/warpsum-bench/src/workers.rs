//! A long run through warm workers, beside the library alone in this process.

use std::{cell::Cell, env, path::Path, process::Command};

use anyhow::{Context, Result};
use warpsum_device::Stream;
use warpsum_zkvm::{
    Aggregator, Checkpoint, Coordinator, DEFAULT_LOG_HEIGHT, Input, PhaseTimer, Pool, Prover,
};

use crate::{
    Case, Options,
    guests::FIBONACCI,
    measurement::{Measurement, Peer, median, timed, warm},
};

/// The input for some 50 segments.
const STEPS: u64 = 11_600_000;
/// Each is summed over its threads. A coordinator has only the first and the last.
const STAGES: [&str; 6] = ["metering", "replay", "recording", "traces", "segment", "verification"];

/// The peer is the library, which neither verifies nor keeps its proofs while it is timed.
fn measure(
    guests: &Path,
    workers: usize,
    aggregates: bool,
    stream: &Stream,
    options: &Options,
) -> Result<Measurement> {
    let (vm, guest) = (FIBONACCI.vm(guests, DEFAULT_LOG_HEIGHT)?, FIBONACCI.load(guests)?.0);
    let (input, segments) = (Input::from_bytes(&STEPS.to_le_bytes()), Cell::new(0));
    let prover = Prover::new(stream, &vm, &guest)?;
    let aggregator = aggregates.then(|| Aggregator::new(stream, &vm)).transpose()?;
    let (verifier, key) = (prover.verifier(), aggregator.as_ref().map(Aggregator::key));
    let library = warm(stream, options.runs, || {
        let ((app, stark), figures) = timed(Some(PhaseTimer::new(STAGES)), || {
            let app = prover.prove(&input)?;
            let stark = aggregator.as_ref().map(|aggregator| aggregator.aggregate(&app));
            stark.transpose().map(|stark| (app, stark))
        })?;
        segments.set(app.per_segment.len());
        match key.as_ref().zip(stark) {
            Some((key, stark)) => verifier.verify_stark(key, &stark)?,
            None => verifier.verify(&app)?,
        };
        Ok(figures)
    })?;

    let program = env::current_exe()?.with_file_name("warpsum");
    let worker = |_| {
        let mut command = Command::new(&program);
        command.arg("work").env("WARPSUM_COMPILE", "eager");
        (program.display().to_string(), command)
    };
    let mut pool = Pool::spawn((0..workers).map(worker)).context("this case runs in a bundle")?;
    let ours = median(options.runs, || {
        let folder = tempfile::tempdir()?;
        let checkpoint = Checkpoint::open(folder.path(), &verifier, &input)?;
        let ((_, stark), figures) = timed(Some(PhaseTimer::new(STAGES)), || {
            Coordinator::new(&mut pool, (&vm, &guest, &input), aggregates)?.prove(
                &checkpoint,
                key.as_ref(),
                |_| (),
            )
        })?;
        match key.as_ref().zip(stark) {
            Some((key, stark)) => verifier.verify_stark(key, &stark)?,
            None => checkpoint.app_proof()?.1,
        };
        Ok(figures)
    })?;
    let note = format!("{} segments; the peer is the library alone", segments.get());
    Ok(Measurement { ours, peer: Peer::Measured(library), note })
}

pub(crate) fn cases(options: &Options) -> impl Iterator<Item = Case<'_>> {
    let cases = [("workers/one", 1, false), ("workers/two", 2, false), ("workers/stark", 1, true)];
    options.guests.iter().flat_map(move |guests| {
        cases.map(|(name, workers, aggregates)| {
            Case::new(name, move |stream, options| {
                measure(guests, workers, aggregates, stream, options)
            })
        })
    })
}
