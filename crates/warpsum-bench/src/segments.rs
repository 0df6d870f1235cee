//! The first segment of a real guest.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use warpsum_hash::Arithmetic;
use warpsum_zkvm::{Guest, Input, LOG_HEIGHTS, Vm, app_params};

use crate::{
    Case, Options,
    job::{Job, Traces},
};

/// Segments are cut by the CPU engine's estimate of memory, which is above the GPU engine's. With
/// this limit a Fibonacci run of 12 million instructions is one segment at h = 24.
const TALLEST_SEGMENT_MEMORY: usize = 20 << 30;

/// A guest in OpenVM's `benchmarks/guest`.
#[derive(Clone, Copy)]
struct Standard {
    folder: &'static str,
    input: StandardInput,
}

#[derive(Clone, Copy)]
enum StandardInput {
    None,
    Number(u64),
    File(&'static str),
}

const FIBONACCI: Standard = Standard { folder: "fibonacci", input: StandardInput::Number(800_000) };
const REGEX: Standard = Standard { folder: "regex", input: StandardInput::File("regex_email.txt") };
const KECCAK: Standard = Standard { folder: "keccak256_iter", input: StandardInput::Number(4096) };
const RKYV: Standard =
    Standard { folder: "rkyv", input: StandardInput::File("minecraft_savedata.bin") };
const QUICKSORT: Standard = Standard { folder: "quicksort", input: StandardInput::None };

impl Standard {
    fn job(self, guests: &Path, log_height: usize) -> Result<Job> {
        let folder = guests.join(self.folder);
        let unreadable = |path: &Path| format!("cannot read {}", path.display());
        let elf = fs::read_dir(folder.join("elf")).ok().and_then(|mut files| files.next());
        let elf: PathBuf = elf.with_context(|| unreadable(&folder.join("elf")))??.path();
        let input = match self.input {
            StandardInput::None => Vec::new(),
            StandardInput::Number(number) => number.to_le_bytes().to_vec(),
            StandardInput::File(name) => {
                fs::read(folder.join(name)).with_context(|| unreadable(&folder.join(name)))?
            }
        };
        job(&elf, &Input::from_bytes(&input), log_height)
    }
}

fn job(elf: &Path, input: &Input, log_height: usize) -> Result<Job> {
    let (mut vm, guest) = (Vm::new(app_params(log_height)?)?, Guest::read(elf)?);
    if log_height == *LOG_HEIGHTS.end() {
        vm = vm.with_segment_memory(TALLEST_SEGMENT_MEMORY);
    }
    let segment = vm.execute(&guest, input)?.next().context("the run has no segment")??;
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
            Job { recorded, arithmetic, ..guest.job(guests, log_height)? }.measure(stream, options)
        }));
    }
    if let Some(elf) = &options.program {
        let name = format!(
            "segment/{}-{}",
            elf.file_stem().unwrap_or_default().display(),
            options.log_height
        );
        cases.push(Case::new(name, move |stream, options| {
            let input = options.input.as_deref().map(Input::from_argument).transpose()?;
            job(elf, &input.unwrap_or_default(), options.log_height)?.measure(stream, options)
        }));
    }
    cases
}
