//! From the proofs of a run's segments to one proof, through OpenVM's tree of recursion circuits.

mod key;
mod layer;
mod tree;

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, OnceLock},
};

use openvm_recursion_circuit::system::check_param_compatibility;
use openvm_sdk::config::AggregationSystemParams;
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::WarpsumEngine;

pub use self::key::AggregationKey;
#[cfg(feature = "gpu-traces")]
pub(crate) use self::layer::verifier_config;
pub(crate) use self::{
    layer::Node,
    tree::{Frontier, Part},
};
use self::{
    layer::{Child, Layer},
    tree::{FIRST_RECURSIVE, INTERNAL_ARITY, LEAF_ARITY},
};
use crate::{
    Error, Proof, PublicValues, Result, SegmentProof, StarkProof, Vm,
    crew::{Crew, Failure},
    error::vm_error,
    panics::caught,
    traces::{Generators, with_maker},
};

/// How many nodes of a layer are under way at once, since their traces take longer than their proofs.
const MAX_LANES: usize = 4;
/// The part of the device's budget that allows for one of them.
const LANE_BYTES: usize = 3 << 29;

/// Aggregates the app proofs of one VM, whatever their guest. Its keys stay on the device.
pub struct Aggregator {
    generators: Generators,
    pub(crate) lanes: usize,
    leaves: (Layer<LEAF_ARITY>, Child),
    above_leaves: (Layer<INTERNAL_ARITY>, Child),
    recursive: (Layer<INTERNAL_ARITY>, Child),
    /// The recursive layer as its own child.
    itself: Child,
}

impl Aggregator {
    /// Refuses at once a VM whose proofs cannot be aggregated.
    pub fn check(vm: &Vm) -> Result<()> {
        let AggregationSystemParams { leaf, internal } = AggregationSystemParams::default();
        let unsuited = |_| Error::Config("its system_params do not suit OpenVM's recursion".into());
        caught(unsuited, || {
            check_param_compatibility(&vm.key().params, &leaf, &internal);
            Ok(())
        })
    }

    /// Makes the keys of `cargo openvm keygen` and `setup`, and compiles their constraints.
    pub fn new(stream: &Stream, vm: &Vm) -> Result<Self> {
        Self::check(vm)?;
        let _phase = info_span!("aggregation_keys").entered();
        let AggregationSystemParams { leaf, internal } = AggregationSystemParams::default();
        let app = Arc::new(vm.key().get_vk());
        let (leaf, internal) =
            (WarpsumEngine::on(stream, leaf)?, WarpsumEngine::on(stream, internal)?);
        caught(Error::Vm, || {
            let leaves = Layer::new(leaf, &app);
            let above_leaves = Layer::new(internal.clone(), &leaves.verifying_key);
            let recursive = Layer::new(internal, &above_leaves.verifying_key);
            let children = (
                leaves.child(&app, true),
                above_leaves.child(&leaves.verifying_key, false),
                recursive.child(&above_leaves.verifying_key, false),
            );
            Ok(Self {
                generators: Generators::for_device(stream)?,
                lanes: (stream.device().budget() / LANE_BYTES).clamp(1, MAX_LANES),
                itself: recursive.child(&recursive.verifying_key, false),
                leaves: (leaves, children.0),
                above_leaves: (above_leaves, children.1),
                recursive: (recursive, children.2),
            })
        })
    }

    /// The proof that `cargo openvm prove stark` would make of the same segments, which must be sound.
    pub fn aggregate(&self, proof: &Proof) -> Result<StarkProof> {
        let (segments, public_values) = (&proof.per_segment, proof.user_public_values.clone());
        self.aggregate_each(segments.len(), |group| Ok(segments[group].into()), public_values)
    }

    /// As [`aggregate`](Self::aggregate), asking for the proofs of a few segments at a time.
    pub fn aggregate_each<'a>(
        &self,
        segments: usize,
        proofs_of: impl Fn(Range<usize>) -> Result<Cow<'a, [SegmentProof]>> + Sync,
        public_values: PublicValues,
    ) -> Result<StarkProof> {
        let widths = tree::widths(segments);
        let mut proofs: Vec<SegmentProof> = Vec::new();
        for level in 1..widths.len() {
            proofs = in_lanes(self.lanes, widths[level], |node| {
                let group = tree::group(level, node, widths[level - 1]);
                let children = if level == 1 { proofs_of(group)? } else { proofs[group].into() };
                self.prove_node(level, &children)
            })?;
        }
        let root = proofs.pop().ok_or_else(|| vm_error("there is no segment to aggregate"))?;
        Ok(stark_proof(root, public_values))
    }

    pub(crate) fn prove_node(
        &self,
        level: usize,
        children: &[SegmentProof],
    ) -> Result<SegmentProof> {
        with_maker!(&self.generators, |maker| match level {
            ..=1 => self.leaves.0.prove(maker, &self.leaves.1, children),
            2 => self.above_leaves.0.prove(maker, &self.above_leaves.1, children),
            FIRST_RECURSIVE => self.recursive.0.prove(maker, &self.recursive.1, children),
            _ => self.recursive.0.prove(maker, &self.itself, children),
        })
    }
}

pub(crate) fn stark_proof(root: SegmentProof, public_values: PublicValues) -> StarkProof {
    StarkProof { inner: root, user_pvs_proof: public_values, deferral_merkle_proofs: None }
}

/// The proofs of a level's nodes.
fn in_lanes(
    lanes: usize,
    nodes: usize,
    prove: impl Fn(usize) -> Result<SegmentProof> + Sync,
) -> Result<Vec<SegmentProof>> {
    let (proofs, failure) = (vec![OnceLock::new(); nodes], Failure::new());
    Crew::run(&failure, |crew| {
        let (proofs, prove) = (&proofs, &prove);
        let lane = move |first: usize| {
            let nodes = proofs.iter().enumerate().skip(first).step_by(lanes);
            crew.unless_failed(nodes)
                .try_for_each(|(node, proof)| prove(node).map(|made| _ = proof.set(made)))
        };
        (1..lanes.min(nodes)).for_each(|first| crew.spawn("aggregator", move || lane(first)));
        lane(0)
    });
    failure.into_result().map(|()| proofs.into_iter().filter_map(OnceLock::into_inner).collect())
}
