//! Turns a run's recorded segments into traces, one after another.

use std::iter::zip;

use openvm_circuit::{
    arch::hasher::poseidon2::vm_poseidon2_hasher,
    system::{SystemChipComplex, memory::merkle::public_values::UserPublicValuesProof},
};
use openvm_stark_backend::prover::ProvingContext;
use tracing::info_span;

use super::{Chips, TraceMaker};
use crate::{
    Digest, Error, Guest, PublicValues, Result, Vm, error::vm_error, execution::Recorded,
    memory::Image, panics::caught,
};

pub(crate) struct Tracer<'a, T: TraceMaker> {
    maker: &'a T,
    vm: &'a Vm,
    chips: Chips<T>,
    /// At the end of the last segment traced.
    memory: Image,
}

pub(crate) struct Traced<T: TraceMaker> {
    pub(crate) traces: ProvingContext<T::Backend>,
    /// In the run's last segment.
    pub(crate) public_values: Option<PublicValues>,
}

impl<'a, T: TraceMaker> Tracer<'a, T> {
    pub(crate) fn new(maker: &'a T, vm: &'a Vm, guest: &Guest) -> Result<Self> {
        let _phase = info_span!("traces").entered();
        caught(Error::Traces, || {
            let mut chips = maker.chips(&vm.extensions)?;
            let rows = guest.instructions().count().next_power_of_two();
            chips.system.load_program(maker.stand_in(rows, Digest::default())?);
            let memory = Image::initial(&vm.system().memory_config, &guest.executable.init_memory);
            Ok(Self { maker, vm, chips, memory })
        })
    }

    /// A segment must bring its memory, unless it is the run's first or follows the last one traced.
    pub(crate) fn trace(&mut self, segment: Recorded<T::Arena>) -> Result<Traced<T>> {
        let _phase = info_span!("traces").entered();
        let Recorded { system, mut arenas, memory } = segment;
        caught(Error::Traces, || {
            if let Some(memory) = memory {
                self.memory = memory;
            }
            self.memory.cover(&system.touched_memory);
            self.maker.make_room(self.vm, self.memory.bytes())?;
            self.chips.system.transport_init_memory_to_device(self.memory.memory());
            self.memory.apply(&system.touched_memory);

            let (is_last, others) =
                (system.exit_code.is_some(), arenas.split_off(self.vm.system().num_airs()));
            let mut traces = self.chips.system.generate_proving_ctx(system, arenas);
            // The tables that other chips look values up in were added first, and are filled last.
            let chips = self.chips.inventory.chips().iter().rev();
            traces.extend(zip(chips, others).map(|(chip, arena)| chip.generate_proving_ctx(arena)));
            self.maker.finish()?;
            Ok(Traced {
                traces: ProvingContext::new(traces.into_iter().enumerate().collect()),
                public_values: is_last.then(|| self.public_values()).transpose()?,
            })
        })
    }

    fn public_values(&self) -> Result<PublicValues> {
        let (system, top) = (self.vm.system(), self.chips.system.memory_top_tree());
        Ok(UserPublicValuesProof::compute(
            system.memory_config.memory_dimensions(),
            system.num_public_values,
            &vm_poseidon2_hasher(),
            &self.memory.memory().memory,
            top.ok_or_else(|| vm_error("the run has no final memory"))?,
        ))
    }
}
