use openvm_circuit::{
    arch::{MERKLE_AIR_ID, SystemConfig, hasher::poseidon2::vm_poseidon2_hasher, verify_segments},
    system::{memory::CHUNK, program::trace::compute_exe_commit},
};
use openvm_stark_backend::{
    StarkEngine, SystemParams,
    p3_field::{PrimeCharacteristicRing, PrimeField32},
    prover::Coordinator,
    verifier::VerifierError,
};
use openvm_stark_sdk::config::baby_bear_poseidon2::EF;
use openvm_verify_stark_host::{
    error::VerifyStarkError, verify_vm_stark_proof_decoded, vk::VmStarkVerifyingKey,
};
use rayon::prelude::*;
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::{Config, WarpsumEngine};

use crate::{
    AggregationKey, CpuEngine, Digest, Error, F, Guest, Proof, PublicValues, Result, SegmentProof,
    StarkProof, VerifyingKey, Vm, memory::Image, panics::caught, prover::commit_program, stored,
};

/// Checks proofs of one guest with OpenVM's verifier. Nothing in it comes from a proof.
pub struct Verifier {
    key: VerifyingKey,
    system: SystemConfig,
    /// Of the code, the initial memory and the entry point.
    executable: Digest,
}

fn false_proof(error: impl ToString) -> Error {
    Error::FalseProof(error.to_string())
}

/// The root of the guest's memory at the end of each segment of a verified proof.
pub fn memory_roots(proof: &Proof) -> Vec<[u32; CHUNK]> {
    // That AIR's public values are the root before and the root after.
    let last =
        |segment: &SegmentProof| segment.public_values.get(MERKLE_AIR_ID)?.last_chunk().copied();
    proof
        .per_segment
        .iter()
        .filter_map(last)
        .map(|root| root.map(|x| x.as_canonical_u32()))
        .collect()
}

pub(crate) fn verify_under(key: &VerifyingKey, proof: &SegmentProof) -> Result<()> {
    let _phase = info_span!("verification").entered();
    let engine = CpuEngine::new(key.inner.params.clone());
    caught(Error::FalseProof, || engine.verify(key, proof).map_err(false_proof))
}

impl Verifier {
    /// Unless the user's cache has the commitment to this guest, makes it on the stream that
    /// `open` returns, which may be the host's.
    pub fn new(open: impl FnOnce() -> Result<Stream>, vm: &Vm, guest: &Guest) -> Result<Self> {
        let (params, executable) = (&vm.key().params, &guest.executable);
        Image::check_fits(&vm.system().memory_config, &executable.init_memory)?;
        let code = stored::cached("program commitment", &(params, &executable.program), || {
            Ok(commit_program(&WarpsumEngine::on(&open()?, params.clone())?, guest)?.commitment)
        })?;
        Ok(Self::with_commitment(vm, guest, &code))
    }

    pub(crate) fn with_commitment(vm: &Vm, guest: &Guest, code: &Digest) -> Self {
        let _phase = info_span!("program").entered();
        let (system, executable) = (vm.system().clone(), &guest.executable);
        let memory = Image::initial(&system.memory_config, &executable.init_memory);
        let (root, start) = (memory.root(&system.memory_config), F::from_u32(executable.pc_start));
        let executable = compute_exe_commit(&vm_poseidon2_hasher(), code, &root, start);
        Self { key: vm.key().get_vk(), system, executable }
    }

    /// The commitments to the program and to the key.
    pub(crate) fn identity(&self) -> [Digest; 2] {
        [self.executable, self.key.pre_hash]
    }

    /// Checks that the guest ran to a successful end on some input, and returns its public values.
    pub fn verify(&self, proof: &Proof) -> Result<Vec<u8>> {
        // In order, so that the error does not depend on the threads.
        let each: Vec<_> = proof.per_segment.par_iter().map(|p| self.verify_segment(p)).collect();
        each.into_iter().collect::<Result<()>>()?;
        self.verify_chain(proof)
    }

    /// Checks one segment's proof alone, which says nothing yet of the program or the other segments.
    pub fn verify_segment(&self, proof: &SegmentProof) -> Result<()> {
        let params = &self.key.inner.params;
        // Only the messages depend on these: the verifier would refuse such proofs anyway.
        let height = params.l_skip + proof.stacking_proof.sumcheck_round_polys.len();
        if proof.trace_vdata.len() != self.key.inner.per_air.len() {
            return Err(Error::OtherVm);
        } else if height != params.log_stacked_height() {
            return Err(Error::OtherHeight { proof: height, key: params.log_stacked_height() });
        }
        verify_under(&self.key, proof)
    }

    /// The rest of [`verify`](Self::verify), for segments that have each been verified.
    pub(crate) fn verify_chain(&self, proof: &Proof) -> Result<Vec<u8>> {
        let _phase = info_span!("verification").entered();
        caught(Error::FalseProof, || {
            let engine = AlreadyVerified::new(self.key.inner.params.clone());
            let run =
                verify_segments(&engine, &self.key, &proof.per_segment).map_err(false_proof)?;
            if run.exe_commit != self.executable {
                return Err(Error::OtherProgram);
            }
            let (public, dimensions) =
                (&proof.user_public_values, self.system.memory_config.memory_dimensions());
            public
                .verify(&vm_poseidon2_hasher(), dimensions, run.final_memory_root)
                .map_err(false_proof)?;
            self.bytes_of(public)
        })
    }

    /// As [`verify`](Self::verify), for an aggregated proof.
    pub fn verify_stark(&self, key: &AggregationKey, proof: &StarkProof) -> Result<Vec<u8>> {
        let _phase = info_span!("verification").entered();
        caught(Error::FalseProof, || {
            verify_vm_stark_proof_decoded(&self.stark_key(key), proof).map_err(
                |error| match error {
                    VerifyStarkError::AppExeCommitMismatch { .. } => Error::OtherProgram,
                    VerifyStarkError::AppVkCachedCommitMismatch { .. }
                    | VerifyStarkError::AppVkPreHashMismatch { .. } => Error::OtherVm,
                    error => false_proof(error),
                },
            )?;
            self.bytes_of(&proof.user_pvs_proof)
        })
    }

    /// The key and the baseline that OpenVM's own tools check this guest's aggregated proofs with.
    pub fn stark_key(&self, key: &AggregationKey) -> VmStarkVerifyingKey {
        key.for_program(self.executable, &self.system)
    }

    fn bytes_of(&self, public: &PublicValues) -> Result<Vec<u8>> {
        if public.public_values.len() != self.system.num_public_values {
            return Err(false_proof("it has the wrong number of public values"));
        }
        let bytes = public.public_values.iter().map(|value| u8::try_from(value.as_canonical_u32()));
        bytes.collect::<Result<_, _>>().map_err(|_| false_proof("a public value is not a byte"))
    }
}

/// OpenVM verifies segments one after another while it checks that they join up. With this engine
/// it does only the latter.
struct AlreadyVerified(CpuEngine);

impl StarkEngine for AlreadyVerified {
    type SC = Config;
    type PB = <CpuEngine as StarkEngine>::PB;
    type PD = <CpuEngine as StarkEngine>::PD;
    type TS = <CpuEngine as StarkEngine>::TS;

    fn new(params: SystemParams) -> Self {
        Self(CpuEngine::new(params))
    }

    fn config(&self) -> &Config {
        self.0.config()
    }

    fn device(&self) -> &Self::PD {
        self.0.device()
    }

    fn initial_transcript(&self) -> Self::TS {
        self.0.initial_transcript()
    }

    fn prover_from_transcript(
        &self,
        from: Self::TS,
    ) -> Coordinator<Config, Self::PB, Self::PD, Self::TS> {
        self.0.prover_from_transcript(from)
    }

    fn verify(&self, _: &VerifyingKey, _: &SegmentProof) -> Result<(), VerifierError<EF>> {
        Ok(())
    }
}
