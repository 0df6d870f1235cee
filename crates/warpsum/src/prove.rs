use std::{
    panic,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use warpsum_device::DeviceChoice;
use warpsum_files::{check_writable, write_whole};
use warpsum_zkvm::{
    AGGREGATION_PHASES, Aggregator, Checkpoint, Error, Input, PhaseTimer, Progress, ProofFile,
    Prover, Verifier, write_baseline,
};

use crate::{ensure_distinct, key::KeyArguments, open_device, report::Report};

/// Run a program, prove the run, and verify the proof
#[derive(Args)]
pub struct Arguments {
    /// An RV32IM ELF or a .vmexe for OpenVM [default: a built-in guest that computes π]
    program: Option<PathBuf>,
    /// Hex (01 then bytes, or 02 then field elements), or a file like {"input": ["0x01…"]}
    #[arg(long, value_name = "HEX|FILE")]
    input: Option<String>,
    /// Where to write the proof; until it is whole, PROOF.partial holds its finished segments
    /// [default: PROGRAM's name with .app.proof or .stark.proof, in this folder]
    #[arg(long, value_name = "PROOF")]
    out: Option<PathBuf>,
    /// Aggregate the segments into one proof, and write its .baseline.json beside it
    #[arg(long)]
    stark: bool,
    /// Start a new segment where a proof would need about this much GPU memory
    #[arg(long, value_name = "SIZE", default_value = "15GiB")]
    segment_max_memory: ByteSize,
    #[command(flatten)]
    key: KeyArguments,
}

impl Arguments {
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        let key = self.key.source(self.program.as_deref());
        self.program.iter().cloned().chain(self.input.iter().map(PathBuf::from)).chain(key)
    }

    pub fn outputs(&self) -> impl Iterator<Item = PathBuf> {
        self.out().into_iter().chain(self.baseline())
    }

    /// Where the proof goes. The built-in guest's goes nowhere unless asked.
    fn out(&self) -> Option<PathBuf> {
        let extension = if self.stark { "stark.proof" } else { "app.proof" };
        let named_after =
            |program: &Path| Some(Path::new(program.file_name()?).with_extension(extension));
        self.out.clone().or_else(|| named_after(self.program.as_ref()?))
    }

    fn baseline(&self) -> Option<PathBuf> {
        let mut path = self.out().filter(|_| self.stark)?;
        if path.to_string_lossy().ends_with(".stark.proof") {
            path = path.with_extension("").with_extension("");
        }
        Some(path.with_added_extension("baseline.json"))
    }
}

pub fn run(arguments: &Arguments, device: DeviceChoice, timer: &PhaseTimer) -> Result<Report> {
    let start = Instant::now();
    for path in arguments.outputs() {
        ensure_distinct(&path, arguments.sources(), "--out")?;
        check_writable(&path)?;
    }
    let input =
        arguments.input.as_deref().map(Input::from_argument).transpose()?.unwrap_or_default();
    let (loaded, stream) =
        rayon::join(|| arguments.key.load(arguments.program.as_deref()), || open_device(device));
    let ((guest, vm), stream) = (loaded?, stream?);
    let vm = vm.with_segment_memory(arguments.segment_max_memory.as_u64() as usize);

    let mut report = Report::default();
    report.field("device", stream.device().to_string());
    thread::scope(|scope| {
        let aggregator = || Aggregator::new(&stream.device().stream()?, &vm);
        let aggregator = arguments.stark.then(|| scope.spawn(aggregator));
        let prover = Prover::new(&stream, &vm, &guest)?;
        let (verifier, scratch) = (prover.verifier(), tempfile::tempdir()?);
        let folder =
            arguments.out().unwrap_or(scratch.path().join("proof")).with_added_extension("partial");
        let checkpoint = Checkpoint::open(&folder, &verifier, &input)?;

        let checkpoint = prove_segments(checkpoint, &prover, &mut report)?;
        let aggregator =
            aggregator.map(|made| made.join().unwrap_or_else(|p| panic::resume_unwind(p)));
        finish(arguments, &checkpoint, &verifier, aggregator.transpose()?, &mut report)?;
        anyhow::Ok(checkpoint.remove()?)
    })?;

    let peak = stream.device().memory_usage().peak;
    report.line("peak memory", format!("{} on the device", ByteSize(peak as u64)));
    report.field("peak_bytes", peak);
    let mut stages = timer.totals();
    stages.retain(|(name, _)| arguments.stark || !AGGREGATION_PHASES.contains(name));
    report.phases(&stages, start.elapsed());
    Ok(report)
}

fn prove_segments<'a>(
    checkpoint: Checkpoint<'a>,
    prover: &Prover<'_>,
    report: &mut Report,
) -> Result<Checkpoint<'a>> {
    let (start, bar) = (Instant::now(), progress_bar()?);
    let show = |progress: Progress| {
        bar.set_length(progress.segments as u64);
        bar.set_position((progress.resumed + progress.proved) as u64);
    };
    let progress = match checkpoint.prove(prover, show) {
        Ok(progress) => progress,
        // No later run could finish these segments.
        Err(error @ (Error::Exit(_) | Error::Trap(_))) => {
            checkpoint.remove()?;
            return Err(error.into());
        }
        Err(error) if bar.position() > 0 => {
            let kept =
                format!("stopped after {} segments, which the next run reuses", bar.position());
            return Err(error).context(kept);
        }
        Err(error) => return Err(error.into()),
    };

    report.fact("instructions", progress.instructions);
    report.fact("segments", progress.segments);
    report.field("resumed", progress.resumed);
    if progress.resumed > 0 {
        report.line("  resumed", progress.resumed);
    }
    let (seconds, instructions) = (start.elapsed().as_secs_f64(), progress.proved_instructions);
    let megahertz = instructions as f64 / seconds / 1e6;
    report.line(
        "speed",
        format!("{megahertz:.2} MHz over the {seconds:.2} s that the segments took"),
    );
    report.field("mhz", megahertz);
    report.field("segments_ms", seconds * 1e3);
    Ok(checkpoint)
}

/// Joins or aggregates the segments, verifies the result, and writes it.
fn finish(
    arguments: &Arguments,
    checkpoint: &Checkpoint<'_>,
    verifier: &Verifier,
    aggregator: Option<Aggregator>,
    report: &mut Report,
) -> Result<()> {
    let unverified = "the new proof did not verify";
    let (proof, public_values) = match aggregator {
        None => {
            let (proof, public_values) = checkpoint.app_proof().context(unverified)?;
            (ProofFile::App(proof), public_values)
        }
        Some(aggregator) => {
            let (proof, key) = (checkpoint.stark_proof(&aggregator)?, aggregator.key());
            let public_values = verifier.verify_stark(&key, &proof).context(unverified)?;
            if let Some(path) = arguments.baseline() {
                write_baseline(&path, verifier, &key)?;
                report.fact("baseline", path.to_string_lossy());
            }
            (ProofFile::Stark(proof), public_values)
        }
    };
    report.verified(&public_values);
    let bytes = proof.encode()?;
    report.line("proof size", ByteSize(bytes.len() as u64));
    report.field("proof_bytes", bytes.len());
    if let Some(path) = arguments.out() {
        write_whole(&path, &bytes)?;
        report.fact("proof", path.to_string_lossy());
    }
    Ok(())
}

/// On stderr, and only if that is a terminal.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("proving {bar:30} {pos}/{len} segments, {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    Ok(bar)
}
