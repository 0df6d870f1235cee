use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use warpsum_zkvm::{AggregationKey, Error, LOG_HEIGHTS, ProofFile, Verifier, memory_roots};

use crate::{devices::Target, key::KeyArguments, report::Report};

/// Check a proof against a program, and print its public values
#[derive(Args)]
pub struct Arguments {
    /// An .app.proof or a .stark.proof
    proof: PathBuf,
    /// The ELF or .vmexe that the proof must be of [default: the built-in guest]
    #[arg(long)]
    program: Option<PathBuf>,
    #[command(flatten)]
    key: KeyArguments,
}

impl Arguments {
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        let key = self.key.source(self.program.as_deref());
        [&self.proof].into_iter().chain(&self.program).cloned().chain(key)
    }
}

pub fn run(arguments: &Arguments, device: Target) -> Result<Report> {
    let (proof, loaded) = rayon::join(
        || ProofFile::read(&arguments.proof),
        || arguments.key.load(arguments.program.as_deref()),
    );
    let (proof, (guest, vm)) = (proof?, loaded?);
    arguments.key.check_trusted(&vm)?;
    let open = device.open_if_needed();
    let verifier = Verifier::new(&open, &vm, &guest)?;

    let mut report = Report::default();
    if let Some(path) = arguments.key.source(arguments.program.as_deref()) {
        report.fact("vm", path.to_string_lossy());
    }
    let verified = match &proof {
        ProofFile::App(proof) => {
            report.fact("segments", proof.per_segment.len());
            report.field("memory_roots", json!(memory_roots(proof)));
            verifier.verify(proof)
        }
        ProofFile::Stark(proof) => verifier.verify_stark(&AggregationKey::new(open, &vm)?, proof),
    };
    let or_program =
        if arguments.program.is_some() { "" } else { ", or name its program with --program" };
    match (verified, &arguments.program) {
        (Err(Error::OtherProgram), Some(program)) => {
            bail!("the proof is not of {}, or was made with another VM", program.display())
        }
        (Err(Error::OtherProgram), None) => {
            bail!("the proof is not of the built-in guest; name its program with --program")
        }
        (Err(error @ Error::OtherHeight { proof, .. }), _) if LOG_HEIGHTS.contains(&proof) => {
            bail!("{error}; try --log-height {proof}{or_program}")
        }
        (verified, _) => report.verified(&verified?),
    }
    Ok(report)
}
