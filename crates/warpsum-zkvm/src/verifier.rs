use openvm_circuit::{
    arch::{SystemConfig, hasher::poseidon2::vm_poseidon2_hasher, verify_segments},
    system::program::trace::compute_exe_commit_from_mem_config,
};
use openvm_stark_backend::{
    StarkEngine, keygen::types::MultiStarkVerifyingKey, p3_field::PrimeField32,
};
use openvm_stark_sdk::config::baby_bear_poseidon2::Digest;
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::Config;

use crate::{
    Error, Guest, Proof, Result, Vm, config::CpuEngine, panics::caught, prover::commit_program,
};

/// Checks proofs of one guest with OpenVM's verifier. Nothing in it comes from a proof.
pub struct Verifier {
    key: MultiStarkVerifyingKey<Config>,
    system: SystemConfig,
    /// Of the code, the initial memory and the entry point.
    executable: Digest,
}

impl Verifier {
    /// Commits to the guest on `stream`, which may be the host's.
    pub fn new(stream: &Stream, vm: &Vm, guest: &Guest) -> Result<Self> {
        Ok(Self::with_commitment(vm, guest, &commit_program(stream, vm, guest)?.1.commitment))
    }

    pub(crate) fn with_commitment(vm: &Vm, guest: &Guest, code: &Digest) -> Self {
        let _phase = info_span!("program").entered();
        let system = vm.extensions.system.clone();
        let executable =
            compute_exe_commit_from_mem_config(code, &guest.executable, &system.memory_config);
        Self { key: vm.key().get_vk(), system, executable }
    }

    /// Checks that the guest ran to a successful end on some input, and returns its public values.
    pub fn verify(&self, proof: &Proof) -> Result<Vec<u8>> {
        let _phase = info_span!("verification").entered();
        let params = &self.key.inner.params;
        // Only the message depends on this: the verifier would refuse such a proof anyway.
        if let Some(segment) = proof.per_segment.first() {
            let height = params.l_skip + segment.stacking_proof.sumcheck_round_polys.len();
            if height != params.log_stacked_height() {
                return Err(Error::OtherHeight { proof: height, key: params.log_stacked_height() });
            }
        }
        let false_proof = |error: &dyn ToString| Error::FalseProof(error.to_string());
        caught(Error::FalseProof, || {
            let engine = CpuEngine::new(params.clone());
            let run = verify_segments(&engine, &self.key, &proof.per_segment)
                .map_err(|e| false_proof(&e))?;
            if run.exe_commit != self.executable {
                return Err(Error::OtherProgram);
            }
            let (public, dimensions) =
                (&proof.user_public_values, self.system.memory_config.memory_dimensions());
            if public.public_values.len() != self.system.num_public_values {
                return Err(false_proof(&"it has the wrong number of public values"));
            }
            public
                .verify(&vm_poseidon2_hasher(), dimensions, run.final_memory_root)
                .map_err(|e| false_proof(&e))?;
            let bytes =
                public.public_values.iter().map(|value| u8::try_from(value.as_canonical_u32()));
            bytes
                .collect::<Result<_, _>>()
                .map_err(|_| false_proof(&"a public value is not a byte"))
        })
    }
}
