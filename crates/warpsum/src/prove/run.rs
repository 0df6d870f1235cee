//! From a run's checkpoint to its verified proof on disk, whoever does the proving.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use tempfile::TempDir;
use warpsum_files::Staged;
use warpsum_zkvm::{
    AggregationKey, Checkpoint, Error, Input, Progress, ProofFile, StarkProof, Verifier,
    write_baseline,
};

use super::Arguments;
use crate::report::Report;

pub struct Run<'a> {
    arguments: &'a Arguments,
    verifier: &'a Verifier,
    checkpoint: Checkpoint<'a>,
    /// Holds the checkpoint of a proof that goes nowhere.
    _scratch: Option<TempDir>,
}

type Aggregated = Option<(StarkProof, AggregationKey)>;
type Watch<'a> = &'a (dyn Fn(Progress) + Sync);

impl<'a> Run<'a> {
    pub fn open(
        arguments: &'a Arguments,
        verifier: &'a Verifier,
        input: &'a Input,
    ) -> Result<Self> {
        let (out, scratch) = match arguments.out() {
            Some(out) => (out, None),
            None => {
                let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
                (scratch.path().join("proof"), Some(scratch))
            }
        };
        let folder = out.with_added_extension("partial");
        let checkpoint = Checkpoint::open(&folder, verifier, input)?;
        Ok(Self { arguments, verifier, checkpoint, _scratch: scratch })
    }

    /// `prove` fills the checkpoint, and aggregates it if that was asked for.
    pub fn finish(
        self,
        report: &mut Report,
        prove: impl FnOnce(&Checkpoint<'a>, Watch<'_>) -> Result<(Progress, Aggregated), Error>,
    ) -> Result<()> {
        let (start, bar, segments_time) = (Instant::now(), progress_bar()?, Mutex::default());
        let watch = |progress: Progress| {
            bar.set_length(progress.segments as u64);
            bar.set_position((progress.resumed + progress.proved) as u64);
            *segments_time.lock() = start.elapsed();
        };
        let (outcome, kept) = (prove(&self.checkpoint, &watch), bar.position());
        drop(bar);
        let (progress, aggregated) = match outcome {
            Ok(proved) => proved,
            // No later run could finish these segments.
            Err(error @ (Error::Exit(_) | Error::Trap(_))) => {
                self.checkpoint.remove()?;
                return Err(error.into());
            }
            Err(error) if kept > 0 && self.arguments.out().is_some() => {
                let kept = format!("stopped after {kept} segments, which the next run reuses");
                return Err(error).context(kept);
            }
            Err(error) => return Err(error.into()),
        };
        describe(progress, segments_time.into_inner(), report);

        let (proof, key) = aggregated.unzip();
        let verified = match proof.zip(key.as_ref()) {
            None => {
                self.checkpoint.app_proof().map(|(proof, public)| (ProofFile::App(proof), public))
            }
            Some((proof, key)) => self
                .verifier
                .verify_stark(key, &proof)
                .map(|public| (ProofFile::Stark(proof), public)),
        };
        let (proof, public_values) = match verified {
            Ok(verified) => verified,
            Err(error @ Error::File(_)) => return Err(error.into()),
            // Sound parts that do not make a sound whole would fail the next run too.
            Err(error) => {
                self.checkpoint.remove()?;
                return Err(error).context("the new proof did not verify");
            }
        };
        self.write(proof, key, &public_values, report)?;
        Ok(self.checkpoint.remove()?)
    }

    fn write(
        &self,
        proof: ProofFile,
        key: Option<AggregationKey>,
        public_values: &[u8],
        report: &mut Report,
    ) -> Result<()> {
        let (bytes, out) = (proof.encode()?, self.arguments.out());
        let staged = out.as_ref().map(|path| Staged::new(path, |file| file.write_all(&bytes)));
        let staged = staged.transpose()?;
        if let Some((path, key)) = self.arguments.baseline().zip(key) {
            write_baseline(&path, self.verifier, &key)?;
            report.fact("baseline", path.to_string_lossy());
        }
        staged.map(Staged::publish).transpose()?;
        report.verified(public_values);
        report.line("proof size", ByteSize(bytes.len() as u64));
        report.field("proof_bytes", bytes.len());
        if let Some(path) = out {
            report.fact("proof", path.to_string_lossy());
        }
        Ok(())
    }
}

fn describe(progress: Progress, time: Duration, report: &mut Report) {
    report.fact("instructions", progress.instructions);
    report.fact("segments", progress.segments);
    report.field("resumed", progress.resumed);
    if progress.resumed > 0 {
        report.line("  resumed", progress.resumed);
    }
    let seconds = time.as_secs_f64();
    let megahertz = progress.proved_instructions as f64 / seconds / 1e6;
    let digits = if megahertz < 0.1 { 4 } else { 2 };
    report.line(
        "speed",
        format!("{megahertz:.digits$} MHz over the {seconds:.2} s that the segments took"),
    );
    report.field("mhz", megahertz);
    report.field("segments_ms", seconds * 1e3);
}

/// On stderr, and only if that is a terminal.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("proving {bar:30} {pos}/{len} segments, {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    Ok(bar)
}
