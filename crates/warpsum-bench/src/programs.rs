//! Whole programs, from the loaded guest to the last proof, and their aggregation.

use std::cell::Cell;

use anyhow::Result;
use warpsum_device::Stream;
use warpsum_zkvm::{Aggregator, DEFAULT_LOG_HEIGHT, Guest, Input, PhaseTimer, Prover, Vm};

use crate::{
    Case, Options,
    guests::{FIBONACCI, KECCAK, PAIRING, REGEX, SHA256},
    measurement::{Measurement, Peer, timed, warm},
};

/// They overlap, and each is summed over its threads.
const STAGES: [&str; 5] = ["metering", "replay", "recording", "traces", "segment"];
const NODE_STAGES: [&str; 2] = ["node_traces", "node_proofs"];

fn program(
    vm: &Vm,
    (guest, input): &(Guest, Input),
    recorded: Option<f64>,
    stream: &Stream,
    options: &Options,
) -> Result<Measurement> {
    let prover = Prover::new(stream, vm, guest)?;
    let (verifier, segments) = (prover.verifier(), Cell::new(0));
    let ours = warm(stream, options.runs, || {
        let (proof, figures) = timed(Some(PhaseTimer::new(STAGES)), || prover.prove(input))?;
        segments.set(proof.per_segment.len());
        Ok(verifier.verify(&proof).map(|_| figures)?)
    })?;
    let peer = match options.no_peer {
        #[cfg(feature = "peer")]
        false => Peer::of(crate::peer::program(vm, guest, input, &verifier, options.runs)),
        _ => recorded.map_or(Peer::None, Peer::Recorded),
    };
    Ok(Measurement { ours, peer, note: format!("{} segments", segments.get()) })
}

fn aggregation(
    vm: &Vm,
    (guest, input): &(Guest, Input),
    stream: &Stream,
    options: &Options,
) -> Result<Measurement> {
    let (prover, aggregator) = (Prover::new(stream, vm, guest)?, Aggregator::new(stream, vm)?);
    let (app, verifier, key) = (prover.prove(input)?, prover.verifier(), aggregator.key());
    let verify = |proof: &_| Ok(verifier.verify_stark(&key, proof).map(drop)?);
    let ours = warm(stream, options.runs, || {
        let (proof, figures) =
            timed(Some(PhaseTimer::new(NODE_STAGES)), || aggregator.aggregate(&app))?;
        verify(&proof).map(|()| figures)
    })?;
    let peer = match options.no_peer {
        #[cfg(feature = "peer")]
        false => Peer::of(crate::peer::aggregation(vm, &app, verify, options.runs)),
        _ => Peer::None,
    };
    Ok(Measurement { ours, peer, note: format!("{} segments", app.per_segment.len()) })
}

pub(crate) fn cases(options: &Options) -> Vec<Case<'_>> {
    // With the peer's milliseconds on an H100, for when it does not run.
    let standard = [
        ("program/fibonacci-21", FIBONACCI, Some(1478.0)),
        ("program/keccak-21", KECCAK, Some(5379.0)),
        ("program/sha256-21", SHA256, None),
        ("latency/regex-21", REGEX, Some(695.0)),
        ("latency/pairing-21", PAIRING, None),
    ];
    let mut cases = Vec::new();
    if let Some(guests) = &options.guests {
        cases.extend(standard.map(|(name, guest, recorded)| {
            Case::new(name, move |stream, options| {
                let vm = guest.vm(guests, DEFAULT_LOG_HEIGHT)?;
                program(&vm, &guest.load(guests)?, recorded, stream, options)
            })
        }));
        cases.push(Case::new("aggregate/fibonacci", |stream, options| {
            let vm = FIBONACCI.vm(guests, DEFAULT_LOG_HEIGHT)?;
            aggregation(&vm, &FIBONACCI.load(guests)?, stream, options)
        }));
    }
    cases.extend(
        options.own_case("program", |vm, run, stream, options| {
            program(&vm, &run, None, stream, options)
        }),
    );
    cases.extend(
        options.own_case("aggregate", |vm, run, stream, options| {
            aggregation(&vm, &run, stream, options)
        }),
    );
    cases
}
