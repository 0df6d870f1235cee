//! One folder that tests and benchmarks a GPU with nothing but its driver and the CUDA runtime.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{cargo, for_gpus, root, run};

/// What the standard benchmark cases read of OpenVM's `benchmarks/guest`.
const GUEST_FILES: [&str; 7] = [
    "fibonacci/elf/openvm-fibonacci-program.elf",
    "keccak256_iter/elf/openvm-keccak256-iter-program.elf",
    "quicksort/elf/openvm-quicksort-program.elf",
    "regex/elf/openvm-regex-program.elf",
    "regex/regex_email.txt",
    "rkyv/elf/openvm-rkyv-program.elf",
    "rkyv/minecraft_savedata.bin",
];

pub fn build(guests: Option<&Path>, with_tests: bool) -> Result<()> {
    let mut cargo = cargo();
    cargo.current_dir(root()).args(["build", "--release", "--workspace", "--bins"]);
    cargo.args(["--message-format", "json-render-diagnostics"]);
    // Naming a test brings in the features of dev-dependencies, so both bundles share one build.
    cargo.args(["--test", if with_tests { "*" } else { "device" }]);
    let messages = run(for_gpus(&mut cargo)?)?;

    let bundle = root().join("bundle");
    if bundle.exists() {
        fs::remove_dir_all(&bundle)?;
    }
    fs::create_dir_all(bundle.join("tests"))?;
    for message in messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let (Some(built), Some(name)) =
            (message["executable"].as_str(), message["target"]["name"].as_str())
        else {
            continue;
        };
        let is_test = message["profile"]["test"] == true;
        if name != "xtask" && (with_tests || !is_test) {
            let stripped = bundle.join(if is_test { "tests" } else { "" }).join(name);
            run(Command::new("strip").arg(built).arg("-o").arg(stripped))?;
        }
    }
    fs::copy(root().join("ci/gpu"), bundle.join("run"))?;
    for (guests, file) in
        guests.into_iter().flat_map(|guests| GUEST_FILES.map(|file| (guests, file)))
    {
        let copy = bundle.join("guests").join(file);
        fs::create_dir_all(copy.parent().unwrap_or(&bundle))?;
        fs::copy(guests.join(file), copy)
            .with_context(|| format!("cannot copy {file} from {}", guests.display()))?;
    }
    println!("{}: copy it to the GPU machine, and start `run` there", bundle.display());
    Ok(())
}
