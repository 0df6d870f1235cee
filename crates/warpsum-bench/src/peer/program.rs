//! Its own pipeline: metering, then each segment's execution, traces and proof in turn.

use std::sync::Arc;

use anyhow::Result;
use openvm_circuit::arch::{ContinuationVmProver, VirtualMachine, VmInstance};
use openvm_cuda_backend::GpuProverConfig;
use openvm_sdk_config::SdkVmGpuBuilder;
use openvm_stark_backend::{StarkEngine, prover::DeviceDataTransporter};
use warpsum_zkvm::{Guest, Input, PhaseTimer, Verifier, Vm};

use super::{engine, settings};
use crate::measurement::{Figures, median_when_warm, timed};

/// Its spans, and our names for them.
const STAGES: [(&str, &str); 5] = [
    ("execute_metered", "metering"),
    ("execute_preflight", "recording"),
    ("vm.transport_init_memory", "memory_upload"),
    ("trace_gen", "traces"),
    ("stark_prove_excluding_trace", "segment"),
];

/// Its settings also decide where it cuts segments, so each is tried on the whole run.
pub fn program(
    vm: &Vm,
    guest: &Guest,
    input: &Input,
    verifier: &Verifier,
    runs: u32,
) -> Result<Figures> {
    let engine = engine(vm.key().params.clone(), settings(true, false));
    let key = DeviceDataTransporter::transport_pk_to_device(engine.device(), vm.key());
    let machine = VirtualMachine::new(engine, SdkVmGpuBuilder, vm.extensions().clone(), key)?;
    let code = machine.commit_program_on_device(&guest.executable().program);
    let mut instance = VmInstance::new(machine, Arc::new(guest.executable().clone()), code)?;

    let mut run = |settings: GpuProverConfig| {
        *instance.vm.engine.device_mut().prover_config_mut() = settings;
        let (timer, stdin) = (PhaseTimer::new(STAGES.map(|(span, _)| span)), input.to_stdin());
        let (proof, mut figures) = timed(Some(timer), || instance.prove(stdin))?;
        figures.phases.iter_mut().zip(STAGES).for_each(|(phase, (_, name))| phase.0 = name);
        anyhow::Ok(verifier.verify(&proof).map(|_| figures)?)
    };
    let first = Some(run(settings(false, false))?.time);
    let mut tried = Vec::new();
    for settings in [settings(false, false), settings(false, true), settings(true, false)] {
        tried.push((run(settings)?.time, settings));
    }
    tried.sort_by_key(|&(time, _)| time);
    Ok(Figures { first, ..median_when_warm(runs, || run(tried[0].1))? })
}
