//! One thread's copy of a run, which records the segments that it is given and replays the rest.

use std::sync::Arc;

use openvm_circuit::{
    arch::{ExecutionState, MemoryConfig, VmExecState, VmState, execution_mode::PreflightCtx},
    system::{SystemRecords, memory::online::TracingMemory},
};
use parking_lot::{Mutex, MutexGuard};
use tracing::info_span;

use super::{Executor, Plan, Recording, guest_error, instructions_of, undecodable};
use crate::{Error, F, Input, Result, memory::Image, panics::caught, traces::TraceMaker};

/// Replaying this many instructions takes a tenth of a second or more, as copying a large memory does.
const WORTH_A_COPY: u64 = 1 << 25;

/// What the chips need to make a segment's traces.
pub(crate) struct Recorded<A> {
    pub(crate) system: SystemRecords<F>,
    /// One for each AIR.
    pub(crate) arenas: Vec<A>,
    /// The memory at the segment's start, if that was asked for.
    pub(crate) memory: Option<Image>,
}

/// The state after so many instructions, with only the memory that is in use.
type Bookmark = (u64, VmState<F, Image>);

pub(crate) struct Recorder<'a> {
    executor: &'a Executor<'a>,
    input: &'a Input,
    /// The state after so many instructions, once there has been a segment.
    reached: Option<(u64, VmState<F>)>,
    /// The last segment that any of the run's recorders reached after a gap. A worker that gets one
    /// segment in many goes on from there, whichever of its recorders is free.
    bookmark: Arc<Mutex<Option<Arc<Bookmark>>>>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(executor: &'a Executor<'a>, input: &'a Input) -> Self {
        Self { executor, input, reached: None, bookmark: Arc::default() }
    }

    /// One more for the same run.
    pub(crate) fn another(&self) -> Self {
        Self { bookmark: self.bookmark.clone(), ..Self::new(self.executor, self.input) }
    }

    pub(crate) fn record<T: TraceMaker>(
        &mut self,
        plan: &Plan,
        after_gap: bool,
    ) -> Result<Recorded<T::Arena>> {
        caught(Error::Vm, || {
            let state = self.replay_to(plan.instret_start)?;
            let _phase = info_span!("recording").entered();
            let memory = after_gap.then(|| self.leave_bookmark(plan.instret_start, &state));
            let (system, arenas, state) = self.executor.record_from::<T>(state, plan)?;
            self.reached = Some((instructions_of(plan).end, state));
            Ok(Recorded { system, arenas, memory })
        })
    }

    fn replay_to(&mut self, position: u64) -> Result<VmState<F>> {
        let _phase = info_span!("replay").entered();
        let (reached, state) = self.nearest_before(position);
        let replaying = &self.executor.replaying;
        replaying.execute_from_state(state, Some(position - reached)).map_err(guest_error)
    }

    /// Its own state or the bookmark, unless both are past `position`, as for a second try.
    fn nearest_before(&mut self, position: u64) -> (u64, VmState<F>) {
        let own = self.reached.take().filter(|&(reached, _)| reached <= position);
        let worthwhile = own.as_ref().map_or(0, |(reached, _)| reached + WORTH_A_COPY)..=position;
        let bookmark = self.bookmark().clone().filter(|mark| worthwhile.contains(&mark.0));
        match bookmark.as_deref() {
            Some((reached, state)) => {
                (*reached, with_memory(state, state.memory.to_full_size(self.memory_config())))
            }
            None => own.unwrap_or_else(|| (0, self.executor.initial_state(self.input))),
        }
    }

    /// Returns the memory there.
    fn leave_bookmark(&self, position: u64, state: &VmState<F>) -> Image {
        let memory = Image::of(self.memory_config(), &state.memory);
        let copy = with_memory(state, Image::of(self.memory_config(), memory.memory()));
        *self.bookmark() = Some(Arc::new((position, copy)));
        memory
    }

    fn bookmark(&self) -> MutexGuard<'_, Option<Arc<Bookmark>>> {
        self.bookmark.lock()
    }

    fn memory_config(&self) -> &MemoryConfig {
        &self.executor.vm.system().memory_config
    }
}

fn with_memory<A, B>(state: &VmState<F, A>, memory: B) -> VmState<F, B> {
    VmState::new(state.pc(), memory, state.streams.clone(), state.rng.clone())
}

type Records<A> = (SystemRecords<F>, Vec<A>, VmState<F>);

impl Executor<'_> {
    fn record_from<T: TraceMaker>(
        &self,
        state: VmState<F>,
        plan: &Plan,
    ) -> Result<Records<T::Arena>> {
        let idle = || self.idle.lock();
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
        // Only this interpreter panics on some of a guest's faults, such as a misaligned load.
        caught(Error::Trap, || T::record(&mut interpreter, &mut run).map_err(guest_error))?;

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Guest, Vm, app_params, traces::OnCpu};

    #[test]
    fn a_recorder_goes_on_from_where_another_has_been() -> Result<()> {
        let vm = Vm::new(app_params(19)?)?.with_segment_memory(100 << 20);
        let guest = Guest::from_elf(include_bytes!("../../guests/exercise.elf"))?;
        // The sum of 500 squares, through memory.
        let input = Input::from_bytes([5, 500].map(u32::to_le_bytes).as_flattened());
        let executor = Executor::new(&vm, &guest)?;
        let plans = executor.plans(&input).collect::<Result<Vec<_>>>()?;
        let ends = |recorder: &mut Recorder<'_>, plan: usize| {
            let Recorded { system, memory, .. } = recorder.record::<OnCpu>(&plans[plan], true)?;
            let root = memory.unwrap().root(&vm.system().memory_config);
            Ok::<_, Error>((system.from_state, system.to_state, root))
        };

        let mut first = Recorder::new(&executor, &input);
        let early = ends(&mut first, 1)?;
        first.record::<OnCpu>(&plans[2], true)?;
        let mut second = first.another();
        assert_eq!(second.nearest_before(plans[4].instret_start).0, plans[2].instret_start);
        assert_eq!(ends(&mut second, 4)?, ends(&mut Recorder::new(&executor, &input), 4)?);
        assert_eq!(ends(&mut second, 1)?, early);
        Ok(())
    }
}
