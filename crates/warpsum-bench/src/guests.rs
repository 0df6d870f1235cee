//! The programs in OpenVM's `benchmarks/guest`.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use warpsum_zkvm::{Guest, Input, Vm, VmConfig, app_params, read_config};

#[derive(Clone, Copy)]
pub struct Standard {
    folder: &'static str,
    input: StandardInput,
}

#[derive(Clone, Copy)]
enum StandardInput {
    None,
    Number(u64),
    File(&'static str),
}

const fn guest(folder: &'static str, input: StandardInput) -> Standard {
    Standard { folder, input }
}

pub const FIBONACCI: Standard = guest("fibonacci", StandardInput::Number(800_000));
pub const KECCAK: Standard = guest("keccak256_iter", StandardInput::Number(4096));
pub const PAIRING: Standard = guest("pairing", StandardInput::None);
pub const QUICKSORT: Standard = guest("quicksort", StandardInput::None);
pub const REGEX: Standard = guest("regex", StandardInput::File("regex_email.txt"));
pub const RKYV: Standard = guest("rkyv", StandardInput::File("minecraft_savedata.bin"));
pub const SHA256: Standard = guest("sha256_iter", StandardInput::None);

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

impl Standard {
    pub fn load(self, guests: &Path) -> Result<(Guest, Input)> {
        let folder = guests.join(self.folder);
        let elf = fs::read_dir(folder.join("elf")).ok().and_then(|mut files| files.next());
        let elf = elf.with_context(|| unreadable(&folder.join("elf")))??.path();
        let input = match self.input {
            StandardInput::None => Vec::new(),
            StandardInput::Number(number) => number.to_le_bytes().to_vec(),
            StandardInput::File(name) => {
                fs::read(folder.join(name)).with_context(|| unreadable(&folder.join(name)))?
            }
        };
        Ok((Guest::read(&elf)?, Input::from_bytes(&input)))
    }

    /// The VM of the guest's own `openvm.toml`.
    pub fn vm(self, guests: &Path, log_height: usize) -> Result<Vm> {
        configured(&guests.join(self.folder).join("openvm.toml"), log_height)
    }
}

pub fn configured(config: &Path, log_height: usize) -> Result<Vm> {
    let system_params = app_params(log_height)?;
    Ok(Vm::with_config(VmConfig { system_params, ..read_config(config)? })?)
}
