//! Builds and tests the downstream projects in `ci/interop`, each a workspace of its own.

use std::{
    fs,
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use crate::{cargo, root, run};

pub const PROJECTS: [&str; 3] = ["cnf", "plonky3", "sp1"];

fn cargo_in(project: &str, task: &str) -> Command {
    let mut command = cargo();
    command.current_dir(root().join("ci/interop").join(project)).arg(task);
    command.env("CARGO_TARGET_DIR", root().join("target/interop"));
    command
}

/// With `bench`, runs the projects' benchmarks on this machine's GPU in place of their tests.
pub fn check(projects: &[String], bench: bool) -> Result<()> {
    let is_wanted = |project: &&str| projects.is_empty() || projects.iter().any(|p| p == project);
    for project in PROJECTS.into_iter().filter(is_wanted) {
        if bench { benchmark(project) } else { test(project) }?;
    }
    Ok(())
}

fn test(project: &str) -> Result<()> {
    run(cargo_in(project, "fmt").arg("--check").stdout(Stdio::inherit()))?;
    run(cargo_in(project, "clippy").args(["--release", "--all-targets", "--", "-D", "warnings"]))?;
    run(cargo_in(project, "test").arg("--release").stdout(Stdio::inherit()))?;
    if project == "cnf" {
        let built = run(cargo_in(project, "tree").args(["--prefix", "none"]))?;
        let heavy =
            built.lines().find(|name| name.starts_with("p3-") || name.starts_with("openvm"));
        ensure!(heavy.is_none(), "warpsum-cnf alone builds {}", heavy.unwrap_or_default());
    }
    Ok(())
}

/// The peers get every vector instruction that this machine has.
fn benchmark(project: &str) -> Result<()> {
    if fs::exists(root().join("ci/interop").join(project).join("src/main.rs"))? {
        let mut command = cargo_in(project, "run");
        command.args(["--release", "--features", "cuda"]).env("RUSTFLAGS", "-Ctarget-cpu=native");
        run(command.stdout(Stdio::inherit()))?;
    }
    Ok(())
}
