//! Runs a guest with OpenVM's three interpreters.
//!
//! One *meters* the whole run, to find where its segments are cut. One *replays* at full speed to
//! the start of a segment, and one *records* that segment for the chips that make its traces.

mod meter;
mod quiet;
mod recorder;

use std::ops::Range;

use openvm_circuit::arch::{
    ExecutionError, InterpretedInstance, StaticProgramError, VmState,
    execution_mode::{ExecutionCtx, MeteredCtx},
    interpreter_preflight::PreflightInterpretedInstance,
};
use parking_lot::Mutex;

pub(crate) use self::{
    quiet::Quiet,
    recorder::{Recorded, Recorder},
};
use crate::{Error, F, Guest, Input, Result, Vm, extensions, memory::Image, panics::both};

/// Where a segment starts, how long it is, and how many rows each AIR needs for it.
pub(crate) type Plan = openvm_circuit::arch::execution_mode::Segment;

/// The positions in the run of a segment's instructions.
pub(crate) fn instructions_of(plan: &Plan) -> Range<u64> {
    plan.instret_start..plan.instret_start + plan.num_insns
}

pub(crate) type Recording = PreflightInterpretedInstance<F, Quiet>;

/// A guest, decoded for a VM's interpreters.
pub(crate) struct Executor<'a> {
    pub(crate) vm: &'a Vm,
    pub(crate) guest: &'a Guest,
    metering: InterpretedInstance<'a, F, MeteredCtx>,
    replaying: InterpretedInstance<'a, F, ExecutionCtx>,
    /// These count as they run, so each thread needs its own.
    idle: Mutex<Vec<Recording>>,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(vm: &'a Vm, guest: &'a Guest) -> Result<Self> {
        extensions::check(vm, guest)?;
        meter::check_heights(vm, guest)?;
        let (executors, executable) = (&vm.executors, &guest.executable);
        Image::check_fits(&vm.system().memory_config, &executable.init_memory)?;
        let (metering, replaying) = both(
            Error::Program,
            || {
                InterpretedInstance::new_metered(executors, executable, &vm.air_of_executor)
                    .map_err(undecodable)
            },
            || {
                InterpretedInstance::new(executors, &quiet::without_prints(executable))
                    .map_err(undecodable)
            },
        )?;
        Ok(Self { vm, guest, metering, replaying, idle: Mutex::default() })
    }

    fn initial_state(&self, input: &Input) -> VmState<F> {
        let executable = &self.guest.executable;
        let (data, start) = (&executable.init_memory, executable.pc_start);
        VmState::initial(self.vm.system(), data, start, input.items.clone())
    }
}

fn undecodable(error: StaticProgramError) -> Error {
    Error::Program(error.to_string())
}

fn guest_error(error: ExecutionError) -> Error {
    match error {
        ExecutionError::HintOutOfBounds { pc } => {
            Error::Trap(format!("at pc {pc} it read past the end of its input"))
        }
        // OpenVM gives this cause only as text.
        ExecutionError::Phantom { pc, inner, .. } if inner.to_string() == "EndOfInputStream" => {
            Error::Trap(format!("at pc {pc} it asked for more inputs than it was given"))
        }
        error => Error::Trap(error.to_string()),
    }
}
