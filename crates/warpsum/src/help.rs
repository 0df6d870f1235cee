//! What `--help` shows after the options, and the shells' completions.

use std::{fs::File, io::Write};

use anyhow::Result;
use clap::{CommandFactory, error::ErrorKind};
use clap_complete::Shell;

use crate::Cli;

/// Each command's path, and its examples.
const EXAMPLES: [(&str, &[&str]); 9] = [
    (
        "prove",
        &[
            "prove",
            "prove guest.elf --input 0x012a00000000000000",
            "prove guest.elf --stark --max-memory 8GiB",
        ],
    ),
    ("verify", &["verify guest.app.proof --program guest.elf"]),
    ("zkml layers", &["zkml layers mlp.safetensors"]),
    (
        "zkml commit",
        &[
            "zkml commit mlp.safetensors --layers up,down --activation relu --calibrate x.npy --out mlp",
        ],
    ),
    ("zkml prove", &["zkml prove mlp --input x.npy --output y.npy --proof proof"]),
    ("zkml verify", &["zkml verify mlp --input x.npy --output y.npy --proof proof"]),
    ("cnf", &["cnf adder.aig --assert cOut --out adder.cnf"]),
    ("doctor", &["doctor --device cuda:0"]),
    ("completions", &["completions bash >> ~/.bash_completion"]),
];

/// The command line, where each command shows its own examples and those of the commands under it.
pub fn command() -> clap::Command {
    with_examples(Cli::command(), "")
}

fn with_examples(command: clap::Command, path: &str) -> clap::Command {
    let examples = EXAMPLES.iter().filter(|(own, _)| own.starts_with(path));
    let lines = examples.flat_map(|(_, lines)| *lines).map(|line| format!("\n  warpsum {line}"));
    command.after_help(format!("Examples:{}", String::from_iter(lines))).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_examples(inner, path.trim_start())
    })
}

/// Exits as for any other wrong usage, over a rule that clap cannot check.
pub fn wrong_usage(problem: &str) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{problem}\n")).exit()
}

pub fn completions(shell: Shell, mut stdout: &File) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "warpsum", &mut script);
    Ok(stdout.write_all(&script)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        for (_, lines) in EXAMPLES {
            for line in lines {
                let words = line.split(' ').take_while(|&word| word != ">>");
                command().try_get_matches_from(["warpsum"].into_iter().chain(words)).unwrap();
            }
        }
        let mut pending = vec![command()];
        while let Some(next) = pending.pop() {
            let examples = next.get_after_help().unwrap().to_string();
            assert!(examples.contains("warpsum") || next.is_hide_set(), "{next}");
            pending.extend(next.get_subcommands().cloned());
        }
    }
}
