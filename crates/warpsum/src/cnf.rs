//! `warpsum cnf`: from a circuit's file to DIMACS.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::Args;
use warpsum_cnf::Circuit;
use warpsum_device::DeviceChoice;
use warpsum_files::Staged;

use crate::{devices::Target, ensure_distinct, help::wrong_usage, report::Report};

/// A core of the host encodes this many nodes in less time than a GPU takes to start.
const NODES_A_CORE: usize = 1 << 24;

/// Encode a circuit as DIMACS CNF, whose models are the assignments to its inputs
#[derive(Args)]
pub struct Arguments {
    /// AIGER, in ASCII or binary, or PIR as JSON
    file: PathBuf,
    /// Require a root, by its name or its index. `!ROOT` or `-ROOT` requires its negation
    #[arg(long = "assert", value_name = "ROOT", allow_hyphen_values = true)]
    assertions: Vec<String>,
    /// Where to write the formula [default: stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also write the names of inputs, roots and latches with their variables, as JSON
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
}

impl Arguments {
    /// Every file that the command reads or writes.
    pub fn files(&self) -> Vec<PathBuf> {
        [&self.file].into_iter().chain(&self.out).chain(&self.map).cloned().collect()
    }
}

pub fn run(
    arguments: &Arguments,
    mut device: Target,
    (stdout, json): (&File, bool),
) -> Result<Report> {
    let Arguments { file, assertions, out, map } = arguments;
    if json && out.is_none() {
        wrong_usage("the formula takes stdout, so --json needs --out");
    }
    out.iter().try_for_each(|out| ensure_distinct(out, [file.clone()], "--out"))?;
    map.iter().try_for_each(|map| {
        ensure_distinct(map, [file].into_iter().chain(out).cloned(), "--map")
    })?;

    let circuit = Circuit::read(file)?;
    let assertions =
        assertions.iter().map(|text| circuit.assertion(text)).collect::<Result<Vec<_>, _>>()?;
    let (nodes, latches) = (circuit.graph().node_type.len(), circuit.latches().len());
    if latches > 0 {
        eprintln!(
            "note: latches are cut ({latches}): each state is a free input, and each next state a root"
        );
    }
    let is_small = nodes < NODES_A_CORE * rayon::current_num_threads();
    if device.choice == DeviceChoice::Auto && is_small {
        device.choice = DeviceChoice::Host;
    }
    let stream = device.open()?;
    let formula = circuit
        .encode(&stream, &assertions)
        .with_context(|| format!("cannot encode {}", file.display()))?;

    let map = map.as_ref().map(|path| {
        Staged::new(path, |file| file.write_all(format!("{:#}\n", formula.map()).as_bytes()))
    });
    let (map, mut report) = (map.transpose()?, Report::default());
    if let Some(out) = out {
        Staged::unsynced(out, |file| formula.write(file))?.publish()?;
        report.fact("inputs", circuit.inputs().count());
        report.fact("roots", circuit.roots().len());
        report.fact("latches", latches);
        report.fact("variables", formula.variables());
        report.fact("clauses", formula.clauses());
        report.fact("formula", out.display().to_string());
    } else if let Err(error) = formula.write(stdout)
        && error.kind() != ErrorKind::BrokenPipe
    {
        return Err(error).context("cannot print the formula");
    }
    map.map(Staged::publish).transpose()?;
    Ok(report)
}
