//! One folder that tests and benchmarks a GPU with nothing but its driver and the CUDA runtime.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};

use crate::{gpu, root, run};

/// The folders of OpenVM's `benchmarks/guest` that the standard benchmark cases read.
const GUESTS: [&str; 7] =
    ["fibonacci", "keccak256_iter", "pairing", "quicksort", "regex", "rkyv", "sha256_iter"];

pub fn build(guests: Option<&Path>, with_tests: bool) -> Result<()> {
    let bundle = root().join("bundle");
    if bundle.exists() {
        fs::remove_dir_all(&bundle)?;
    }
    fs::create_dir_all(bundle.join("tests"))?;
    let checks: &[&str] = if with_tests { &["--tests", "--examples"] } else { &[] };
    for built in gpu::build(gpu::WITH_TRACES, &[&["--bin", "warpsum-bench"], checks].concat())? {
        let wanted = if built.is_check { with_tests } else { built.name == "warpsum-bench" };
        if wanted {
            let stripped = bundle.join(if built.is_check { "tests" } else { "" }).join(built.name);
            run(Command::new("strip").arg(built.path).arg("-o").arg(stripped))?;
        }
    }
    gpu::install(&bundle)?;
    fs::copy(root().join("ci/gpu"), bundle.join("run"))?;
    if let Some(guests) = guests {
        fs::create_dir(bundle.join("guests"))?;
        let folders = GUESTS.map(|guest| guests.join(guest));
        run(Command::new("cp").arg("-R").args(folders).arg(bundle.join("guests")))
            .with_context(|| format!("cannot copy the guests from {}", guests.display()))?;
    }
    println!("{}: copy it to the GPU machine, and start `run` there", bundle.display());
    Ok(())
}
