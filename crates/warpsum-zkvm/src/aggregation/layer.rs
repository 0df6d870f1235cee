//! One of OpenVM's recursion circuits, which verifies up to `N` proofs under one key.

use std::sync::Arc;

use openvm_continuations::circuit::{
    Circuit,
    inner::{InnerCircuit, InnerTraceGen, InnerTraceGenImpl, ProofsType},
};
use openvm_recursion_circuit::{
    batch_constraint::commit_child_vk,
    system::{VerifierConfig, VerifierExternalData, VerifierSubCircuit},
};
use openvm_stark_backend::{
    StarkEngine,
    keygen::types::MultiStarkProvingKey,
    prover::{
        AirProvingContext, CommittedTraceData, DeviceDataTransporter, DeviceMultiStarkProvingKey,
        ProvingContext,
    },
};
use openvm_verify_stark_host::pvs::VkCommit;
use parking_lot::Mutex;
use tracing::info_span;
use warpsum_openvm::{Config, WarpsumBackend, WarpsumEngine};

use crate::{
    Error, F, Result, SegmentProof, VerifyingKey, error::vm_error, panics::caught,
    prover::prove_traces, traces::TraceMaker,
};

pub(super) struct Layer<const N: usize> {
    circuit: Arc<VerifierSubCircuit<N>>,
    built_for: Arc<VerifyingKey>,
    engine: WarpsumEngine,
    key: DeviceMultiStarkProvingKey<WarpsumBackend>,
    pub(super) verifying_key: Arc<VerifyingKey>,
    /// Traces are made side by side, and proved one at a time.
    turn: Mutex<()>,
}

/// The key of the proofs that a layer verifies, and the layer's commitment to its constraints.
pub(super) struct Child {
    key: Arc<VerifyingKey>,
    constraints: CommittedTraceData<WarpsumBackend>,
    is_app: bool,
}

impl Child {
    pub(super) fn commitment(&self) -> VkCommit<F> {
        VkCommit { cached_commit: self.constraints.commitment, vk_pre_hash: self.key.pre_hash }
    }
}

pub(crate) fn verifier_config() -> VerifierConfig {
    VerifierConfig { continuations_enabled: true, ..VerifierConfig::default() }
}

impl<const N: usize> Layer<N> {
    pub(super) fn new(engine: WarpsumEngine, child: &Arc<VerifyingKey>) -> Self {
        let circuit =
            Arc::new(VerifierSubCircuit::new_with_options(child.clone(), verifier_config()));
        let airs = Circuit::<Config>::airs(&InnerCircuit::new(circuit.clone(), None));
        let (key, verifying_key): (MultiStarkProvingKey<Config>, _) = engine.keygen(&airs);
        let (key, verifying_key) =
            (engine.device().transport_pk_to_device(&key), Arc::new(verifying_key));
        Self { circuit, built_for: child.clone(), engine, key, verifying_key, turn: Mutex::new(()) }
    }

    pub(super) fn child(&self, key: &Arc<VerifyingKey>, is_app: bool) -> Child {
        Child { key: key.clone(), constraints: commit_child_vk(&self.engine, key, true), is_app }
    }

    pub(super) fn prove<T: TraceMaker>(
        &self,
        maker: &T,
        child: &Child,
        proofs: &[SegmentProof],
    ) -> Result<SegmentProof> {
        let traces = info_span!("node_traces").in_scope(|| {
            let node = Node { circuit: &self.circuit, built_for: &self.built_for, child, proofs };
            let traces = caught(Error::Traces, || maker.node_traces(&node))?;
            maker.finish().map(|()| traces)
        })?;
        let _turn = self.turn.lock();
        let _phase = info_span!("node_proofs").entered();
        prove_traces(maker, (&self.engine, &self.key), &child.constraints, traces)
    }
}

/// A node of the aggregation tree.
pub(crate) struct Node<'a, const N: usize> {
    pub(crate) circuit: &'a VerifierSubCircuit<N>,
    /// The key that gave the circuit its shape. The recursive layer also verifies its own proofs.
    #[cfg_attr(not(feature = "gpu-traces"), expect(dead_code))]
    pub(crate) built_for: &'a VerifyingKey,
    child: &'a Child,
    pub(crate) proofs: &'a [SegmentProof],
}

impl<const N: usize> Node<'_, N> {
    pub(crate) fn child_key(&self) -> &VerifyingKey {
        &self.child.key
    }

    /// The traces of the public values, and then those that `verifier` makes. `context` is what
    /// the maker's generators take beside their inputs.
    pub(crate) fn traces<T: TraceMaker, C: Clone + Send + Sync>(
        &self,
        maker: &T,
        context: &C,
        verifier: impl FnOnce(
            &mut VerifierExternalData<'_>,
            CommittedTraceData<T::Backend>,
        ) -> Option<Vec<AirProvingContext<T::Backend>>>,
    ) -> Result<ProvingContext<T::Backend>>
    where
        InnerTraceGenImpl: InnerTraceGen<T::Backend, C>,
    {
        let Self { child, proofs, .. } = *self;
        let public = InnerTraceGenImpl { deferral_enabled: false }
            .generate_pre_verifier_subcircuit_ctxs(
                proofs,
                ProofsType::Vm,
                None,
                child.is_app,
                child.commitment(),
                context,
            );
        let mut lookups = VerifierExternalData {
            poseidon2_compress_inputs: &public.poseidon2_compress_inputs,
            poseidon2_permute_inputs: &public.poseidon2_permute_inputs,
            range_check_inputs: &public.range_check_inputs,
            power_check_inputs: &Vec::new(),
            required_heights: None,
            final_transcript_state: None,
        };
        let verifier = verifier(&mut lookups, maker.stand_in(1, child.constraints.commitment)?)
            .ok_or_else(|| vm_error("a recursion circuit made no traces"))?;
        let traces = public.air_proving_ctxs.into_iter().chain(verifier);
        Ok(ProvingContext::new(traces.enumerate().collect()))
    }
}
