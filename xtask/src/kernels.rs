//! What nvcc makes of each kernel.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use anyhow::Result;
use warpsum_build::{Architecture, LIBRARIES, architectures, compile_for_gpus};

use crate::{root, run};

#[derive(Default)]
struct Usage {
    registers: usize,
    shared_bytes: usize,
    stack_bytes: usize,
    spilled_bytes: usize,
    instructions: usize,
}

pub fn report(chosen: &[String]) -> Result<()> {
    let folder = root().join("target/kernels");
    fs::create_dir_all(&folder)?;
    println!(
        "{:<40}{:>6}{:>11}{:>8}{:>7}{:>9}{:>14}",
        "kernel", "sm", "registers", "shared", "stack", "spilled", "instructions"
    );
    for library in
        LIBRARIES.into_iter().filter(|name| chosen.is_empty() || chosen.iter().any(|c| c == name))
    {
        for architecture @ Architecture(sm) in architectures()? {
            let fatbin = folder.join(format!("{library}-{sm}.fatbin"));
            let mut kernels = resources(&compile_for_gpus(library, &[architecture], &fatbin)?);
            count_instructions(&fatbin, &mut kernels)?;
            for (
                name,
                Usage { registers, shared_bytes, stack_bytes, spilled_bytes, instructions },
            ) in kernels
            {
                let name = format!("{library}/{name}");
                println!(
                    "{name:<40}{sm:>6}{registers:>11}{shared_bytes:>8}{stack_bytes:>7}{spilled_bytes:>9}{instructions:>14}"
                );
            }
        }
    }
    Ok(())
}

/// Reads ptxas's report.
fn resources(report: &str) -> BTreeMap<String, Usage> {
    let kernel = |text: &str| {
        let before =
            |label: &str| text.split_once(label)?.0.split_whitespace().next_back()?.parse().ok();
        let usage = Usage {
            registers: before(" registers")?,
            shared_bytes: before(" bytes smem").unwrap_or(0),
            stack_bytes: before(" bytes stack frame")?,
            spilled_bytes: before(" bytes spill stores")?,
            instructions: 0,
        };
        Some((text.split_once('\'')?.0.to_owned(), usage))
    };
    report.split("Compiling entry function '").skip(1).filter_map(kernel).collect()
}

fn count_instructions(fatbin: &Path, kernels: &mut BTreeMap<String, Usage>) -> Result<()> {
    for function in run(Command::new("cuobjdump").arg("-sass").arg(fatbin))?.split("Function : ") {
        if let Some(usage) = function.lines().next().and_then(|name| kernels.get_mut(name.trim())) {
            usage.instructions =
                function.lines().filter(|line| line.contains(';') && !line.contains("NOP")).count();
        }
    }
    Ok(())
}
