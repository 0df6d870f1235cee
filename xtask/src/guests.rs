//! Builds the C guests. Their ELFs are committed, so that users need no RISC-V compiler.

use std::process::Command;

use anyhow::Result;

use crate::{root, run};

pub fn build() -> Result<()> {
    for guest in ["pi", "exercise", "extensions"] {
        run(Command::new("clang")
            .current_dir(root().join("crates/warpsum-zkvm/guests"))
            .args([
                "--target=riscv32",
                "-march=rv32im",
                "-mabi=ilp32",
                "-mno-relax",
                "-O2",
                "-Wall",
            ])
            .args(["-ffreestanding", "-nostdlib", "-fuse-ld=lld", "-Wl,-Ttext=0x00200800", "-s"])
            .args([&format!("{guest}.c"), "-o", &format!("{guest}.elf")]))?;
    }
    Ok(())
}
