//! Its recursion provers, over the tree that its SDK builds.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use openvm_continuations::prover::{ChildVkKind, InnerGpuProver};
use openvm_cuda_backend::{
    BabyBearPoseidon2GpuEngine, GpuBackend, GpuDevice, sponge::DuplexSpongeGpu,
};
use openvm_sdk::config::{
    AggregationSystemParams, MAX_NUM_CHILDREN_INTERNAL, MAX_NUM_CHILDREN_LEAF,
};
use openvm_stark_backend::{StarkEngine, SystemParams, prover::Coordinator};
use warpsum_openvm::Config;
use warpsum_zkvm::{PhaseTimer, Proof, SegmentProof, StarkProof, Vm};

use super::{engine, settings};
use crate::measurement::{Figures, median, timed};

/// Its recursion makes a new engine for every proof, so the settings must be part of the type.
struct Fastest<const STACKED: bool>(BabyBearPoseidon2GpuEngine);

impl<const STACKED: bool> StarkEngine for Fastest<STACKED> {
    type SC = Config;
    type PB = GpuBackend;
    type PD = GpuDevice;
    type TS = DuplexSpongeGpu;

    fn new(params: SystemParams) -> Self {
        Self(engine(params, settings(STACKED, false)))
    }

    fn config(&self) -> &Config {
        self.0.config()
    }

    fn device(&self) -> &GpuDevice {
        self.0.device()
    }

    fn initial_transcript(&self) -> DuplexSpongeGpu {
        self.0.initial_transcript()
    }

    fn prover_from_transcript(
        &self,
        from: Self::TS,
    ) -> Coordinator<Config, GpuBackend, GpuDevice, Self::TS> {
        self.0.prover_from_transcript(from)
    }
}

pub fn aggregation(
    vm: &Vm,
    app: &Proof,
    verify: impl Fn(&StarkProof) -> Result<()>,
    runs: u32,
) -> Result<Figures> {
    let (plain, stacked) =
        (measure::<false>(vm, app, &verify, runs)?, measure::<true>(vm, app, &verify, runs)?);
    Ok(plain.or_faster(stacked))
}

fn measure<const STACKED: bool>(
    vm: &Vm,
    app: &Proof,
    verify: &dyn Fn(&StarkProof) -> Result<()>,
    runs: u32,
) -> Result<Figures> {
    type Internal = InnerGpuProver<MAX_NUM_CHILDREN_INTERNAL>;
    let AggregationSystemParams { leaf, internal } = AggregationSystemParams::default();
    let app_key = Arc::new(vm.key().get_vk());
    let leaves = InnerGpuProver::<MAX_NUM_CHILDREN_LEAF>::new::<Fastest<STACKED>>(
        app_key, leaf, false, None,
    );
    let above_leaves =
        Internal::new::<Fastest<STACKED>>(leaves.get_vk(), internal.clone(), false, None);
    let recursive = Internal::new::<Fastest<STACKED>>(above_leaves.get_vk(), internal, true, None);

    let aggregate = || {
        let mut proofs = level::<STACKED, _>(&leaves, ChildVkKind::App, &app.per_segment)?;
        proofs = level::<STACKED, _>(&above_leaves, ChildVkKind::Standard, &proofs)?;
        proofs = level::<STACKED, _>(&recursive, ChildVkKind::Standard, &proofs)?;
        while proofs.len() > 1 {
            proofs = level::<STACKED, _>(&recursive, ChildVkKind::RecursiveSelf, &proofs)?;
        }
        level::<STACKED, _>(&recursive, ChildVkKind::RecursiveSelf, &proofs)
    };
    let run = || {
        let timer = PhaseTimer::new(["trace_gen", "stark_prove_excluding_trace"]);
        let (mut root, mut figures) = timed(Some(timer), aggregate)?;
        (figures.phases[0].0, figures.phases[1].0) = ("node_traces", "node_proofs");
        let (inner, user_pvs_proof) = (root.remove(0), app.user_public_values.clone());
        verify(&StarkProof { inner, user_pvs_proof, deferral_merkle_proofs: None })
            .map(|()| figures)
    };
    Ok(Figures { first: Some(run()?.time), ..median(runs, run)? })
}

fn level<const STACKED: bool, const N: usize>(
    prover: &InnerGpuProver<N>,
    kind: ChildVkKind,
    proofs: &[SegmentProof],
) -> Result<Vec<SegmentProof>> {
    let node = |children| prover.agg_prove_no_def::<Fastest<STACKED>>(children, kind);
    proofs.chunks(N).map(|children| node(children).map_err(|error| anyhow!(error))).collect()
}
