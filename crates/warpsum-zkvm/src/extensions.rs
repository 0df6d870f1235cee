//! Finds the extensions that a guest needs and a VM lacks.

use std::collections::BTreeSet;

use openvm_circuit::arch::{
    VmExecutionConfig,
    instructions::{LocalOpcode, SystemOpcode, VmOpcode},
};
use openvm_pairing_transpiler::PairingPhantom;
use openvm_sdk_config::{SdkVmConfig, SdkVmConfigInnerExecutor as Executor};

use crate::{Error, F, Guest, Result, Vm, error::vm_error, guest::is_phantom};

pub(crate) fn check(vm: &Vm, guest: &Guest) -> Result<()> {
    let runs = |opcode: &VmOpcode| {
        *opcode == SystemOpcode::TERMINATE.global_opcode()
            || vm.executors.instruction_lookup.contains_key(opcode)
    };
    let opcodes = guest.instructions().map(|instruction| instruction.opcode);
    let mut missing = owners(opcodes.filter(|opcode| !runs(opcode)).collect())?;
    // Pairing has a hint, and no opcode of its own.
    let hint = PairingPhantom::HintFinalExp as u16;
    if vm.extensions.pairing.is_none() && guest.instructions().any(|i| is_phantom(i, hint)) {
        missing.insert("pairing");
    }
    if missing.is_empty() { Ok(()) } else { Err(Error::Extensions(Vec::from_iter(missing))) }
}

/// The sections of `openvm.toml` that provide these opcodes.
fn owners(opcodes: Vec<VmOpcode>) -> Result<BTreeSet<&'static str>> {
    if opcodes.is_empty() {
        return Ok(BTreeSet::new());
    }
    let all =
        VmExecutionConfig::<F>::create_executors(&SdkVmConfig::standard()).map_err(vm_error)?;
    let owner = |opcode: VmOpcode| {
        // The opcodes of further moduli and curves follow those of the standard ones.
        let nearest = (opcode.as_usize().saturating_sub(0xff)..=opcode.as_usize())
            .rev()
            .find_map(|code| Some((code, all.get_executor(VmOpcode::from_usize(code))?)));
        match nearest.map(|(code, executor)| (code == opcode.as_usize(), executor)) {
            Some((true, Executor::Rv32i(_))) => Ok("rv32i"),
            Some((true, Executor::Rv32m(_))) => Ok("rv32m"),
            Some((true, Executor::Io(_))) => Ok("io"),
            Some((true, Executor::Keccak(_))) => Ok("keccak"),
            Some((true, Executor::Sha2(_))) => Ok("sha2"),
            Some((true, Executor::Bigint(_))) => Ok("bigint"),
            Some((_, Executor::Modular(_))) => Ok("modular"),
            Some((_, Executor::Fp2(_))) => Ok("fp2"),
            Some((_, Executor::Ecc(_))) => Ok("ecc"),
            _ => Err(Error::Program(format!("no supported extension has its {opcode}"))),
        }
    };
    opcodes.into_iter().map(owner).collect()
}
