//! Which GPUs to compile for.

use std::{env, process::Command};

use crate::Error;

/// A compute capability: 90 stands for sm_90.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture(pub u32);

/// The kernels use `redux.sync`, which came with sm_80.
const OLDEST: u32 = 80;
const EVERY: [u32; 6] = [80, 86, 89, 90, 100, 120];

/// Those that `WARPSUM_CUDA_ARCH` lists, else those of this machine's GPUs, else all supported.
pub fn architectures() -> Result<Vec<Architecture>, Error> {
    match env::var("WARPSUM_CUDA_ARCH") {
        Ok(list) if !list.trim().is_empty() => parse(&list),
        _ => Ok(detect().unwrap_or_else(|| EVERY.map(Architecture).to_vec())),
    }
}

fn detect() -> Option<Vec<Architecture>> {
    let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
    let output = Command::new("nvidia-smi").args(query).output().ok()?;
    parse(&String::from_utf8_lossy(&output.stdout)).ok().filter(|found| !found.is_empty())
}

fn parse(list: &str) -> Result<Vec<Architecture>, Error> {
    let names = list.split(|c: char| c == ',' || c == ';' || c.is_whitespace());
    let mut architectures = names
        .filter(|name| !name.is_empty())
        .map(|name| match name.trim_start_matches("sm_").replace('.', "").parse() {
            Ok(sm) if sm >= OLDEST => Ok(Architecture(sm)),
            _ => Err(Error::Architecture(name.to_owned())),
        })
        .collect::<Result<Vec<_>, _>>()?;
    architectures.sort();
    architectures.dedup();
    Ok(architectures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_nvcc_and_nvidia_smi_spell_them() {
        assert_eq!(parse("sm_90, 8.9\n9.0;120\n").unwrap(), [89, 90, 120].map(Architecture));
    }

    #[test]
    fn an_old_or_misspelt_architecture_is_named() {
        assert!(parse("90,75").unwrap_err().to_string().contains("\"75\""));
        assert!(parse("hopper").unwrap_err().to_string().contains("\"hopper\""));
    }
}
