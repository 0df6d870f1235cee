//! One thread's copy of a run, which records the segments that it is given and replays the rest.

use std::sync::PoisonError;

use openvm_circuit::{
    arch::{ExecutionState, VmExecState, VmState, execution_mode::PreflightCtx},
    system::{SystemRecords, memory::online::TracingMemory},
};
use tracing::info_span;

use super::{Executor, Plan, Recording, guest_error, undecodable};
use crate::{Error, F, Input, Result, memory::Image, panics::caught, traces::TraceMaker};

/// What the chips need to make a segment's traces.
pub(crate) struct Recorded<A> {
    pub(crate) system: SystemRecords<F>,
    /// One for each AIR.
    pub(crate) arenas: Vec<A>,
    /// The memory at the segment's start, if that was asked for.
    pub(crate) memory: Option<Image>,
}

pub(crate) struct Recorder<'a> {
    executor: &'a Executor<'a>,
    input: &'a Input,
    /// The state after so many instructions, once there has been a segment.
    reached: Option<(u64, VmState<F>)>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(executor: &'a Executor<'a>, input: &'a Input) -> Self {
        Self { executor, input, reached: None }
    }

    /// Segments must come in the order of the run.
    pub(crate) fn record<T: TraceMaker>(
        &mut self,
        plan: &Plan,
        with_memory: bool,
    ) -> Result<Recorded<T::Arena>> {
        caught(Error::Trap, || {
            let state = self.replay_to(plan.instret_start)?;
            let _phase = info_span!("recording").entered();
            let config = &self.executor.vm.system().memory_config;
            let memory = with_memory.then(|| Image::of(config, &state.memory));
            let (system, arenas, state) = self.executor.record_from::<T>(state, plan)?;
            self.reached = Some((plan.instret_start + plan.num_insns, state));
            Ok(Recorded { system, arenas, memory })
        })
    }

    fn replay_to(&mut self, position: u64) -> Result<VmState<F>> {
        let _phase = info_span!("replay").entered();
        let start = || (0, self.executor.initial_state(self.input));
        let (reached, state) = self.reached.take().unwrap_or_else(start);
        let replaying = &self.executor.replaying;
        replaying.execute_from_state(state, Some(position - reached)).map_err(guest_error)
    }
}

type Records<A> = (SystemRecords<F>, Vec<A>, VmState<F>);

impl Executor<'_> {
    fn record_from<T: TraceMaker>(
        &self,
        state: VmState<F>,
        plan: &Plan,
    ) -> Result<Records<T::Arena>> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let interpreter = idle().pop();
        let mut interpreter = interpreter.map_or_else(|| self.recording(), Ok)?;
        interpreter.reset_execution_frequencies();

        // Only executors write records, and some of the other AIRs are thousands of columns wide.
        let mut shapes = vec![(0, 1); plan.trace_heights.len()];
        for &air in &self.vm.air_of_executor {
            let width = self.vm.key().per_air[air].vk.params.width.main_width();
            shapes[air] = (plan.trace_heights[air] as usize, width);
        }
        let arenas = PreflightCtx::new_with_capacity(&shapes, Some(plan.num_insns));
        let (pc, memory) = (state.pc(), TracingMemory::from_image(state.memory));
        let from_state = ExecutionState::new(pc, memory.timestamp());
        let mut run = VmExecState::new(VmState::new(pc, memory, state.streams, state.rng), arenas);
        T::record(&mut interpreter, &mut run).map_err(guest_error)?;

        let (pc, VmState { mut memory, streams, rng, .. }) = (run.pc(), run.vm_state);
        let system = SystemRecords {
            from_state,
            to_state: ExecutionState::new(pc, memory.timestamp()),
            exit_code: run.exit_code.map_err(guest_error)?,
            filtered_exec_frequencies: interpreter.filtered_execution_frequencies(),
            touched_memory: memory.finalize(),
        };
        idle().push(interpreter);
        Ok((system, run.ctx.arenas, VmState::new(pc, memory.data, streams, rng)))
    }

    fn recording(&self) -> Result<Recording> {
        let (program, vm) = (&self.guest.executable.program, self.vm);
        Recording::new(program, vm.quiet_executors.clone(), vm.air_of_executor.clone())
            .map_err(undecodable)
    }
}
