//! Tests the Python package on a real Ray.

use std::process::{Command, Stdio};

use anyhow::Result;

use crate::{cargo, root, run};

/// `arguments` are for pytest.
pub fn test(arguments: &[String]) -> Result<()> {
    let (package, target) = (root().join("crates/warpsum/python"), root().join("target"));
    let venv = target.join("ray");
    let tool = |name: &str| {
        let mut command = Command::new(venv.join("bin").join(name));
        command.current_dir(&package).stdout(Stdio::inherit());
        command
    };
    if !venv.join("bin/pip").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    }
    run(tool("pip").args(["install", "--quiet", "--disable-pip-version-check", "-e", ".[test]"]))?;

    // The tests bring in the features of dev-dependencies, so this shares the build of `ci/check`.
    let build = ["build", "--release", "--workspace", "--bin", "warpsum", "--test", "device"];
    run(cargo().current_dir(root()).args(build).arg("--target-dir").arg(&target))?;
    run(tool("pytest").env("WARPSUM_BINARY", target.join("release/warpsum")).args(arguments))
        .map(drop)
}
