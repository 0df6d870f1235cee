//! The traces of a recursion circuit, from OpenVM's six generators side by side.
//!
//! Most of their time is spent on the host, and OpenVM's own driver calls one after another.

use std::sync::Arc;

use openvm_cuda_backend::GpuBackend;
use openvm_cuda_common::stream::GpuDeviceCtx;
use openvm_recursion_circuit::{
    batch_constraint::BatchConstraintModule,
    cuda::{GlobalCtxGpu, preflight::PreflightGpu, proof::ProofGpu, vk::VerifyingKeyGpu},
    gkr::GkrModule,
    primitives::exp_bits_len::ExpBitsLenGpuTraceGenerator,
    proof_shape::ProofShapeModule,
    stacking::StackingModule,
    system::{
        AggregationSubCircuit, BusIndexManager, Preflight, TraceGenModule, VerifierExternalData,
    },
    transcript::TranscriptModule,
    whir::WhirModule,
};
use openvm_stark_backend::{
    TranscriptHistory,
    duplex_sponge::DuplexSpongeRecorder,
    p3_field::BasedVectorSpace,
    p3_symmetric::Permutation,
    prover::{AirProvingContext, CommittedTraceData},
};
use openvm_stark_sdk::config::baby_bear_poseidon2::CHUNK;
use rayon::prelude::*;
use warpsum_openvm::HostPermutation;

use crate::{
    F, SegmentProof, VerifyingKey,
    aggregation::{Node, verifier_config},
};

type Traces = Vec<AirProvingContext<GpuBackend>>;
type State = [F; 2 * CHUNK];

/// The table of powers of two, whose generator is public only as a part of this type.
type Powers = <ProofShapeContext as StartsWithArc>::Inner;
type ProofShapeContext =
    <ProofShapeModule as TraceGenModule<GlobalCtxGpu, GpuBackend>>::ModuleSpecificCtx<'static>;

trait StartsWithArc {
    type Inner;
}

impl<A, B, C> StartsWithArc for (Arc<A>, B, C) {
    type Inner = A;
}

struct Generators {
    constraints: BatchConstraintModule,
    transcript: TranscriptModule,
    shape: ProofShapeModule,
    gkr: GkrModule,
    stacking: StackingModule,
    whir: WhirModule,
}

impl Generators {
    /// Twins of the circuit's private ones. Their buses have other numbers, which no trace holds.
    fn of<const N: usize>(node: &Node<'_, N>) -> Self {
        let (key, config) = (node.built_for, verifier_config());
        let (own, shared) = (&mut BusIndexManager::new(), || node.circuit.bus_inventory().clone());
        let params = key.inner.params.clone();
        Self {
            constraints: BatchConstraintModule::new(key, own, shared(), N, config.has_cached),
            transcript: TranscriptModule::new(shared(), params, config.final_state_bus_enabled),
            shape: ProofShapeModule::new(&key.into(), own, shared(), config.continuations_enabled),
            gkr: GkrModule::new(key, own, shared()),
            stacking: StackingModule::new(key, own, shared()),
            whir: WhirModule::new(key, own, shared()),
        }
    }

    /// What a verifier of `proof` draws and hashes.
    fn replay(&self, key: &VerifyingKey, proof: &SegmentProof) -> Preflight {
        let challenges = || {
            let (mut seen, mut sponge) =
                (Preflight::default(), DuplexSpongeRecorder::from(HostPermutation));
            self.shape.run_preflight(key, proof, &mut seen, &mut sponge);
            self.gkr.run_preflight(proof, &mut seen, &mut sponge);
            self.constraints.run_preflight(key, proof, &mut seen, &mut sponge);
            self.stacking.run_preflight(proof, &mut seen, &mut sponge);
            self.whir.run_preflight(proof, &mut seen, &mut sponge);
            Preflight { transcript: sponge.into_log(), ..seen }
        };
        let whir = &proof.whir_proof;
        let hashes = || {
            let first = hash_rows(&whir.initial_round_opened_rows, Vec::as_slice, |after| after);
            let cells = BasedVectorSpace::as_basis_coefficients_slice;
            (first, hash_rows(&whir.codeword_opened_values, cells, |after| after[0]))
        };
        let (mut seen, (first, later)) = rayon::join(challenges, hashes);
        (seen.poseidon2_perm_inputs, seen.initial_row_states) = first;
        (seen.poseidon2_compress_inputs, seen.codeword_states) = later;
        seen
    }
}

/// By tree, query and row.
type Opened<T> = Vec<Vec<Vec<T>>>;

/// Every state that enters the permutation, and what `keep` takes from those that leave it.
fn hash_rows<R: Sync, K: Send>(
    opened: &Opened<R>,
    cells: impl Fn(&R) -> &[F] + Sync,
    keep: impl Fn(Vec<State>) -> K + Sync,
) -> (Vec<State>, Opened<K>) {
    let hash_query = |rows: &Vec<R>| {
        let mut before = Vec::new();
        let hash_row = |row| {
            let mut state = State::default();
            let absorb = |chunk: &[F]| {
                state[..chunk.len()].copy_from_slice(chunk);
                before.push(state);
                HostPermutation.permute_mut(&mut state);
                state
            };
            keep(cells(row).chunks(CHUNK).map(absorb).collect())
        };
        let after: Vec<K> = rows.iter().map(hash_row).collect();
        (before, after)
    };
    let (before, after): (Vec<Vec<Vec<State>>>, _) =
        opened.par_iter().map(|tree| tree.par_iter().map(hash_query).unzip()).unzip();
    (before.into_iter().flatten().flatten().collect(), after)
}

/// In the order of the circuit's AIRs.
pub(super) fn traces<const N: usize>(
    node: &Node<'_, N>,
    lookups: &VerifierExternalData<'_>,
    cached: CommittedTraceData<GpuBackend>,
    gpu: &GpuDeviceCtx,
) -> Option<Traces> {
    let (generators, key) = (Generators::of(node), node.child_key());
    let load = |proof| {
        let replayed = || PreflightGpu::new(key, proof, &generators.replay(key, proof), gpu);
        rayon::join(replayed, || ProofGpu::new(key, proof, gpu))
    };
    let ((replays, proofs), key): ((Vec<_>, Vec<_>), _) =
        rayon::join(|| node.proofs.par_iter().map(load).unzip(), || VerifyingKeyGpu::new(key, gpu));

    let powers = Arc::new(Powers::hybrid(gpu.clone()));
    let (host_powers, exponents) =
        (powers.cpu_checker()?, ExpBitsLenGpuTraceGenerator::new(gpu.clone()));
    let (permuted, compressed) =
        (lookups.poseidon2_permute_inputs, lookups.poseidon2_compress_inputs);
    let all = (&key, &proofs[..], &replays[..]);
    let jobs: [&(dyn Fn() -> Option<Traces> + Sync); 6] = [
        &|| generate(&generators.constraints, all, (None, host_powers.clone(), gpu)),
        &|| generate(&generators.transcript, all, (permuted, compressed, gpu)),
        &|| generate(&generators.shape, all, (powers.clone(), lookups.range_check_inputs, gpu)),
        &|| generate(&generators.gkr, all, (&exponents, gpu)),
        &|| generate(&generators.stacking, all, gpu.clone()),
        &|| generate(&generators.whir, all, (&exponents, gpu)),
    ];
    let made: Vec<Traces> = jobs.par_iter().map(|job| job()).collect::<Option<_>>()?;
    let mut traces: Traces = made.into_iter().flatten().collect();
    traces.first_mut()?.cached_mains = vec![cached];

    // These two count what the others asked of them.
    let tables = [powers.generate_trace(), exponents.generate_trace_device(None)?];
    traces.extend(tables.map(AirProvingContext::simple_no_pis));
    // Each is some ten thousand small vectors.
    rayon::join(
        || proofs.into_par_iter().for_each(drop),
        || replays.into_par_iter().for_each(drop),
    );
    Some(traces)
}

fn generate<G: TraceGenModule<GlobalCtxGpu, GpuBackend>>(
    generator: &G,
    (key, proofs, replays): (&VerifyingKeyGpu, &[ProofGpu], &[PreflightGpu]),
    context: G::ModuleSpecificCtx<'_>,
) -> Option<Traces> {
    generator.generate_proving_ctxs(key, proofs, replays, &context, None)
}
