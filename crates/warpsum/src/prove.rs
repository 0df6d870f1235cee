use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use warpsum_device::DeviceChoice;
use warpsum_zkvm::{Input, PhaseTimer, Prover, check_writable, write_proof};

use crate::{KeyArguments, ensure_distinct, open_device, report::Report};

/// Run a program, prove the run, and verify the proof
#[derive(Args)]
pub struct Arguments {
    /// An RV32IM ELF for OpenVM [default: a built-in guest that computes π]
    program: Option<PathBuf>,
    /// Hex (01 then bytes, or 02 then field elements), or a file like {"input": ["0x01…"]}
    #[arg(long, value_name = "HEX|FILE")]
    input: Option<String>,
    /// Where to write the proof [default: PROGRAM's name with .app.proof, in this folder]
    #[arg(long, value_name = "PROOF")]
    out: Option<PathBuf>,
    #[command(flatten)]
    key: KeyArguments,
}

impl Arguments {
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        self.program.iter().cloned().chain(self.input.iter().map(PathBuf::from))
    }

    /// Where the proof goes. The built-in guest's goes nowhere unless asked.
    pub fn out(&self) -> Option<PathBuf> {
        let named_after =
            |program: &Path| Some(Path::new(program.file_name()?).with_extension("app.proof"));
        self.out.clone().or_else(|| named_after(self.program.as_ref()?))
    }
}

pub fn run(arguments: &Arguments, device: DeviceChoice, timer: &PhaseTimer) -> Result<Report> {
    let start = Instant::now();
    let (guest, vm) = arguments.key.load(arguments.program.as_deref())?;
    let input =
        arguments.input.as_deref().map(Input::from_argument).transpose()?.unwrap_or_default();
    let destination = arguments.out();
    if let Some(path) = &destination {
        ensure_distinct(path, arguments.sources(), "--out")?;
        check_writable(path)?;
    }
    let stream = open_device(device)?;
    let execution = vm.execute(&guest, &input)?;

    let mut report = Report::default();
    report.field("device", stream.device().to_string());
    report.fact("instructions", execution.instructions());
    report.fact("segments", execution.len());
    let bar = progress_bar(execution.len())?;
    let prover = Prover::new(&stream, &vm, &guest)?;
    let proof = prover.prove(execution, || bar.inc(1))?;
    bar.set_message("verifying");
    let public_values = prover.verifier().verify(&proof).context("the new proof did not verify")?;
    drop(bar);

    report.public_values(&public_values);
    report.line("verified", "yes, by OpenVM's verifier");
    report.field("verified", true);
    if let Some(path) = destination {
        let bytes = write_proof(&path, &proof)?;
        report.line("proof", format!("{} ({})", path.display(), ByteSize(bytes as u64)));
        report.field("proof", path.to_string_lossy());
        report.field("proof_bytes", bytes);
    }
    let peak = stream.device().memory_usage().peak;
    report.line("peak memory", format!("{} on the device", ByteSize(peak as u64)));
    report.field("peak_bytes", peak);
    report.phases(&timer.totals(), start.elapsed());
    Ok(report)
}

/// On stderr, and only if that is a terminal.
fn progress_bar(segments: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg:9} {bar:30} {pos}/{len} segments, {elapsed}")?;
    let bar =
        ProgressBar::new(segments as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message("proving");
    bar.enable_steady_tick(Duration::from_millis(250));
    Ok(bar)
}
