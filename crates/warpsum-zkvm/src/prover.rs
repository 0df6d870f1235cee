use openvm_stark_backend::{
    StarkEngine,
    prover::{CommittedTraceData, DeviceDataTransporter, DeviceMultiStarkProvingKey},
};
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::{WarpsumBackend, WarpsumEngine};

use crate::{Execution, Guest, Proof, Result, Verifier, Vm};

/// Proves runs of one guest. The key and the program's commitment stay on the device between runs.
pub struct Prover<'a> {
    vm: &'a Vm,
    guest: &'a Guest,
    engine: WarpsumEngine,
    key: DeviceMultiStarkProvingKey<WarpsumBackend>,
    program: CommittedTraceData<WarpsumBackend>,
}

/// An engine for the VM, and its commitment to the guest's code.
pub(crate) fn commit_program(
    stream: &Stream,
    vm: &Vm,
    guest: &Guest,
) -> Result<(WarpsumEngine, CommittedTraceData<WarpsumBackend>)> {
    let _phase = info_span!("program").entered();
    let engine = WarpsumEngine::on(stream, vm.key().params.clone())?;
    let program = engine.device().commit_cached(engine.device().upload_rows(&guest.trace())?)?;
    Ok((engine, program))
}

impl<'a> Prover<'a> {
    /// Compiles the VM's constraints and commits to the guest's code.
    pub fn new(stream: &Stream, vm: &'a Vm, guest: &'a Guest) -> Result<Self> {
        let (engine, program) = commit_program(stream, vm, guest)?;
        let key = info_span!("key").in_scope(|| engine.device().transport_pk_to_device(vm.key()));
        Ok(Self { vm, guest, engine, key, program })
    }

    /// Proves a run of this prover's guest, and calls `segment_proved` after each segment.
    pub fn prove(
        &self,
        mut execution: Execution,
        mut segment_proved: impl FnMut(),
    ) -> Result<Proof> {
        let mut per_segment = Vec::with_capacity(execution.len());
        for segment in &mut execution {
            let _segment = info_span!("segment").entered();
            let traces =
                segment?.upload(&self.program, |rows| self.engine.device().upload_rows(rows))?;
            per_segment.push(self.engine.prove(&self.key, traces)?);
            segment_proved();
        }
        Ok(Proof { per_segment, user_public_values: execution.public_values()? })
    }

    /// A verifier for the same guest, which need not commit to it again.
    pub fn verifier(&self) -> Verifier {
        Verifier::with_commitment(self.vm, self.guest, &self.program.commitment)
    }
}
