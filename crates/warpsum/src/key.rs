//! What the prover and the verifier must agree on.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, builder::RangedU64ValueParser};
use warpsum_zkvm::{
    DEFAULT_LOG_HEIGHT, Guest, LOG_HEIGHTS, Vm, app_params, default_config, read_config,
};

/// Where `cargo openvm` looks too.
const USUAL_CONFIG: &str = "openvm.toml";

#[derive(Args)]
#[command(next_help_heading = "The VM (give `prove` and `verify` the same)")]
pub struct KeyArguments {
    /// The VM's extensions [default: ./openvm.toml if there is one, else RV32IM with I/O and Keccak]
    #[arg(long, value_name = "TOML")]
    config: Option<PathBuf>,
    /// A key from `cargo openvm keygen`, instead of --config
    #[arg(long, value_name = "FILE", conflicts_with_all = ["config", "log_height"])]
    app_pk: Option<PathBuf>,
    /// The stacked height as a power of two, from 19 to 24 [default: with an openvm.toml, 24 as in
    /// `cargo openvm`; without, 21; for the built-in guest, 19]
    #[arg(long, value_name = "H", value_parser = log_heights())]
    log_height: Option<usize>,
}

fn log_heights() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(*LOG_HEIGHTS.start() as u64..=*LOG_HEIGHTS.end() as u64)
}

impl KeyArguments {
    /// The file that describes the VM for `program`, if any does.
    pub fn source(&self, program: Option<&Path>) -> Option<PathBuf> {
        let usual = || program.map(|_| PathBuf::from(USUAL_CONFIG)).filter(|path| path.exists());
        self.app_pk.clone().or_else(|| self.config.clone()).or_else(usual)
    }

    /// The guest at `program`, or the built-in one, and the VM for it.
    pub fn load(&self, program: Option<&Path>) -> Result<(Guest, Vm)> {
        let (guest, vm) =
            rayon::join(|| program.map_or_else(Guest::builtin, Guest::read), || self.vm(program));
        Ok((guest?, vm?))
    }

    /// An `openvm.toml` that nobody named may have come with the proof, so it does not get to choose
    /// how secure the verifier is.
    pub fn check_trusted(&self, vm: &Vm) -> Result<()> {
        let (params, is_named) = (&vm.key().params, self.config.is_some() || self.app_pk.is_some());
        ensure!(
            is_named || app_params(params.log_stacked_height()).is_ok_and(|usual| usual == *params),
            "./{USUAL_CONFIG} has system_params of its own, which decide how secure a proof is; if \
             you trust them, add --config {USUAL_CONFIG}"
        );
        Ok(())
    }

    fn vm(&self, program: Option<&Path>) -> warpsum_zkvm::Result<Vm> {
        let mut config = match self.source(program) {
            Some(path) if self.app_pk.is_some() => return Vm::read_key(&path),
            Some(path) => read_config(&path)?,
            None if program.is_some() => default_config(app_params(DEFAULT_LOG_HEIGHT)?),
            None => default_config(app_params(*LOG_HEIGHTS.start())?),
        };
        if let Some(log_height) = self.log_height {
            config.system_params = app_params(log_height)?;
        }
        Vm::with_config(config)
    }
}
