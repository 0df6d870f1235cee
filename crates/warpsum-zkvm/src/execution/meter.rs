//! Cuts a run into segments, and hands out each as soon as its end is known.

use std::{iter, mem};

use openvm_circuit::{
    arch::{
        CONNECTOR_AIR_ID, PROGRAM_AIR_ID, VmExecState,
        execution_mode::{
            MeteredCtx, MeteredCtxInputs, SegmentationLimits,
            metered::{ctx::DEFAULT_PAGE_BITS, memory_ctx::BitSet},
        },
    },
    system::memory::online::GuestMemory,
};
use openvm_stark_backend::{memory_metering::ProvingMemoryConfig, p3_field::PrimeField32};
use tracing::info_span;
use warpsum_openvm::Config;

use super::{Executor, Plan, guest_error};
use crate::{Error, F, Guest, Input, Result, Vm, panics::caught};

type Metered = VmExecState<F, GuestMemory, MeteredCtx>;

/// For each AIR, its rows if they are the same in every segment.
fn fixed_heights(vm: &Vm, guest: &Guest) -> Vec<Option<usize>> {
    let mut heights = vm.fixed_heights.clone();
    heights[PROGRAM_AIR_ID] = Some(guest.instructions().count());
    heights[CONNECTOR_AIR_ID] = Some(2);
    heights
}

/// No cut can shorten those tables, so they must fit the stacked height as they are.
pub(super) fn check_heights(vm: &Vm, guest: &Guest) -> Result<()> {
    let tallest =
        iter::zip(fixed_heights(vm, guest), &vm.key().per_air).max_by_key(|&(rows, _)| rows);
    match tallest.and_then(|(rows, air)| Some((rows?.next_power_of_two().ilog2() as usize, air))) {
        Some((needed, air)) if needed > vm.key().params.log_stacked_height() => {
            Err(Error::TooTall { air: air.air_name.clone(), needed })
        }
        _ => Ok(()),
    }
}

impl Executor<'_> {
    /// The run's segments in order. If the guest fails, its error is the last item.
    pub(crate) fn plans(&self, input: &Input) -> impl Iterator<Item = Result<Plan>> {
        let (mut running, mut ready) =
            (Some(VmExecState::new(self.initial_state(input), self.meter())), 0);
        iter::from_fn(move || {
            let mut state = running.take()?;
            if ready == state.ctx.segments().len() {
                if matches!(state.exit_code, Ok(Some(_))) {
                    return None;
                }
                state = match caught(Error::Trap, || self.to_next_cut(state)) {
                    Ok(state) => state,
                    Err(error) => return Some(Err(error)),
                };
            }
            ready += 1;
            running.insert(state).ctx.segments().get(ready - 1).cloned().map(Ok)
        })
    }

    fn to_next_cut(&self, state: Metered) -> Result<Metered> {
        let _phase = info_span!("metering").entered();
        let mut state = self.metering.execute_metered_until_suspend(state).map_err(guest_error)?;
        match mem::replace(&mut state.exit_code, Ok(None)).map_err(guest_error)? {
            Some(code @ 1..) => Err(Error::Exit(code)),
            code => Ok(VmExecState { exit_code: Ok(code), ..state }),
        }
    }

    fn meter(&self) -> MeteredCtx {
        let (key, system) = (self.vm.key(), self.vm.system());
        let airs = || key.per_air.iter();
        let inputs = MeteredCtxInputs {
            constant_trace_heights: &fixed_heights(self.vm, self.guest),
            air_names: &Vec::from_iter(airs().map(|air| air.air_name.clone())),
            widths: &Vec::from_iter(airs().map(|air| air.vk.params.width.total_width())),
            interactions: &Vec::from_iter(airs().map(|air| air.vk.num_interactions())),
            need_rot: &Vec::from_iter(airs().map(|air| air.vk.params.need_rot)),
            constraint_eval_buffers: &vec![0; key.per_air.len()],
            segmentation_limits: SegmentationLimits {
                max_trace_height_bits: key.params.log_stacked_height() as u8,
                max_memory: system.segmentation_max_memory,
                max_interactions: F::ORDER_U32,
            },
        };
        // Of OpenVM's models of memory, this is the nearest to our prover's.
        let (stacked_matrix, codeword, small_zerocheck) = (false, true, true);
        let protocol = Config::default_from_params(key.params.clone());
        let memory = ProvingMemoryConfig::from_protocol_config(
            &protocol,
            stacked_matrix,
            codeword,
            small_zerocheck,
        );
        let mut meter = MeteredCtx::new(inputs, system, memory).with_suspend_on_segment(true);
        // It marks a page before the address is checked, so its set must have room for any.
        meter.memory_ctx.page_indices = BitSet::new(1 << (u32::BITS as usize - DEFAULT_PAGE_BITS));
        meter
    }
}
