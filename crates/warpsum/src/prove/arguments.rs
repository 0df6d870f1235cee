use std::path::{Path, PathBuf};

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use warpsum_zkvm::{Aggregator, Guest, Vm};

use crate::key::KeyArguments;

/// Run a program, prove the run, and verify the proof
#[derive(Args)]
pub struct Arguments {
    /// An RV32IM ELF or a .vmexe for OpenVM [default: a built-in guest that computes π]
    program: Option<PathBuf>,
    /// Hex (01 then bytes, or 02 then field elements), or a file like {"input": ["0x01…"]}
    #[arg(long, value_name = "HEX|FILE")]
    pub(super) input: Option<String>,
    /// Where to write the proof; until it is whole, PROOF.partial holds its finished segments
    /// [default: PROGRAM's name with .app.proof or .stark.proof, in this folder]
    #[arg(long, value_name = "PROOF")]
    out: Option<PathBuf>,
    /// Aggregate the segments into one proof, and write its .baseline.json beside it
    #[arg(long)]
    pub(super) stark: bool,
    /// Start a new segment where a proof would need about this much, or sooner if --max-memory says so
    #[arg(long, value_name = "SIZE", default_value = "15GiB")]
    segment_max_memory: ByteSize,
    /// Use the workers behind the socket on stdin, as `warpsum-ray` asks
    #[arg(long, hide = true)]
    pub relayed: bool,
    #[command(flatten)]
    key: KeyArguments,
}

impl Arguments {
    pub(super) fn load(&self) -> Result<(Guest, Vm)> {
        let (guest, vm) = self.key.load(self.program.as_deref())?;
        if self.stark {
            Aggregator::check(&vm)?;
        }
        Ok((guest, vm.with_segment_memory(self.segment_max_memory.as_u64() as usize)))
    }

    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        let key = self.key.source(self.program.as_deref());
        self.program.iter().cloned().chain(self.input.iter().map(PathBuf::from)).chain(key)
    }

    pub fn outputs(&self) -> impl Iterator<Item = PathBuf> {
        self.out().into_iter().chain(self.baseline())
    }

    /// Where the proof goes. The built-in guest's goes nowhere unless asked.
    pub fn out(&self) -> Option<PathBuf> {
        let extension = if self.stark { "stark.proof" } else { "app.proof" };
        let named_after =
            |program: &Path| Some(Path::new(program.file_name()?).with_extension(extension));
        self.out.clone().or_else(|| named_after(self.program.as_ref()?))
    }

    pub(super) fn baseline(&self) -> Option<PathBuf> {
        let mut path = self.out().filter(|_| self.stark)?;
        if path.to_string_lossy().ends_with(".stark.proof") {
            path = path.with_extension("").with_extension("");
        }
        Some(path.with_added_extension("baseline.json"))
    }
}
