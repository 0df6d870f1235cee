use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use warpsum_device::DeviceChoice;
use warpsum_zkvm::{Error, LOG_HEIGHTS, Verifier, read_proof};

use crate::{KeyArguments, open_device, report::Report};

/// Check a proof against a program, and print its public values
#[derive(Args)]
pub struct Arguments {
    /// A file that `prove` wrote
    proof: PathBuf,
    /// The ELF that the proof must be of [default: the built-in guest]
    #[arg(long)]
    program: Option<PathBuf>,
    #[command(flatten)]
    key: KeyArguments,
}

impl Arguments {
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        [&self.proof].into_iter().chain(&self.program).cloned()
    }
}

pub fn run(arguments: &Arguments, device: DeviceChoice) -> Result<Report> {
    let proof = read_proof(&arguments.proof)?;
    let (guest, vm) = arguments.key.load(arguments.program.as_deref())?;
    let verifier = Verifier::new(&open_device(device)?, &vm, &guest)?;
    let public_values = match (verifier.verify(&proof), &arguments.program) {
        (Err(Error::OtherProgram), Some(program)) => {
            bail!("the proof is not of {}", program.display())
        }
        (Err(Error::OtherProgram), None) => {
            bail!("the proof is not of the built-in guest; name its program with --program")
        }
        (Err(error @ Error::OtherHeight { proof, .. }), program)
            if LOG_HEIGHTS.contains(&proof) =>
        {
            let or_program =
                if program.is_some() { "" } else { ", or name its program with --program" };
            bail!("{error}; try --log-height {proof}{or_program}")
        }
        (verified, _) => verified?,
    };

    let mut report = Report::default();
    report.fact("segments", proof.per_segment.len());
    report.public_values(&public_values);
    report.line("verified", "yes, by OpenVM's verifier");
    report.field("verified", true);
    Ok(report)
}
