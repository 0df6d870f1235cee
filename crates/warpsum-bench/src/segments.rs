//! The first segment of a real guest.

use anyhow::Result;
use warpsum_hash::Arithmetic;
use warpsum_zkvm::{Guest, Input, LOG_HEIGHTS, Segment, Vm, app_params};

use crate::{
    Case, Options,
    guests::{FIBONACCI, KECCAK, QUICKSORT, REGEX, RKYV},
    job::{Job, Traces},
};

/// With this limit a Fibonacci run of 12 million instructions is one segment at h = 24.
const TALLEST_SEGMENT_MEMORY: usize = 20 << 30;

fn job(mut vm: Vm, (guest, input): (Guest, Input)) -> Result<Job> {
    if vm.key().params.log_stacked_height() == *LOG_HEIGHTS.end() {
        vm = vm.with_segment_memory(TALLEST_SEGMENT_MEMORY);
    }
    let segment = Segment::first(&vm, &guest, &input)?;
    Ok(Job::new(vm.key().clone(), Traces::Segment { program: guest.trace(), segment }))
}

pub(crate) fn cases(options: &Options) -> Vec<Case<'_>> {
    // With the peer's milliseconds on an H100, for when it does not run.
    let standard = [
        ("fibonacci-21", FIBONACCI, 21, Some(167.0), None),
        ("regex-21", REGEX, 21, Some(263.0), None),
        ("keccak-21", KECCAK, 21, Some(540.0), None),
        ("fibonacci-24", FIBONACCI, 24, Some(560.0), None),
        // These two show whether the tuning carries over.
        ("rkyv-21", RKYV, 21, None, None),
        ("quicksort-21", QUICKSORT, 21, None, None),
        ("fibonacci-21-integer", FIBONACCI, 21, Some(167.0), Some(Arithmetic::Integer)),
    ];
    let mut cases = Vec::new();
    for (guests, (name, guest, log_height, recorded, arithmetic)) in
        options.guests.iter().flat_map(|g| standard.map(|case| (g, case)))
    {
        cases.push(Case::new(format!("segment/{name}"), move |stream, options| {
            let job = job(Vm::new(app_params(log_height)?)?, guest.load(guests)?)?;
            Job { recorded, arithmetic, ..job }.measure(stream, options)
        }));
    }
    for (guests, &(name, guest, log_height, ..)) in
        options.guests.iter().flat_map(|g| standard[..4].iter().map(move |case| (g, case)))
    {
        cases.push(Case::new(format!("lean/{name}"), move |stream, options| {
            let job = job(Vm::new(app_params(log_height)?)?, guest.load(guests)?)?;
            Job { is_lean: true, ..job }.measure(stream, options)
        }));
    }
    cases
        .extend(options.own_case("segment", |vm, run, stream, options| {
            job(vm, run)?.measure(stream, options)
        }));
    cases
}
