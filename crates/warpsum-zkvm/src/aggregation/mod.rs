//! From the proofs of a run's segments to one proof, through OpenVM's tree of recursion circuits.

mod key;
mod layer;

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, OnceLock},
};

use openvm_recursion_circuit::system::check_param_compatibility;
use openvm_sdk::config::{
    AggregationSystemParams, MAX_NUM_CHILDREN_INTERNAL as INTERNAL_ARITY,
    MAX_NUM_CHILDREN_LEAF as LEAF_ARITY,
};
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::WarpsumEngine;

pub use self::key::AggregationKey;
pub(crate) use self::layer::Node;
#[cfg(feature = "gpu-traces")]
pub(crate) use self::layer::verifier_config;
use self::layer::{Child, Layer};
use crate::{
    Error, Proof, PublicValues, Result, SegmentProof, StarkProof, Vm,
    crew::Crew,
    error::vm_error,
    panics::caught,
    traces::{Generators, with_maker},
};

/// How many nodes of a layer are under way at once, since their traces take longer than their proofs.
const LANES: usize = 4;

/// Aggregates the app proofs of one VM, whatever their guest. Its keys stay on the device.
pub struct Aggregator {
    generators: Generators,
    leaves: (Layer<LEAF_ARITY>, Child),
    above_leaves: (Layer<INTERNAL_ARITY>, Child),
    recursive: (Layer<INTERNAL_ARITY>, Child),
    /// The recursive layer as its own child.
    itself: Child,
}

impl Aggregator {
    /// Makes the keys of `cargo openvm keygen` and `setup`, and compiles their constraints.
    pub fn new(stream: &Stream, vm: &Vm) -> Result<Self> {
        let _phase = info_span!("aggregation_keys").entered();
        let AggregationSystemParams { leaf, internal } = AggregationSystemParams::default();
        let app = Arc::new(vm.key().get_vk());
        let unsuited = |_| Error::Config("its system_params do not suit OpenVM's recursion".into());
        caught(unsuited, || {
            check_param_compatibility(&app.inner.params, &leaf, &internal);
            Ok(())
        })?;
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
        let ((leaves, app), (recursive, below)) = (&self.leaves, &self.recursive);
        let leaves = in_groups(segments, LEAF_ARITY, |group| {
            let proofs = proofs_of(group)?;
            with_maker!(&self.generators, |maker| leaves.prove(maker, app, &proofs))
        })?;
        let above_leaves = self.level(&self.above_leaves.0, &self.above_leaves.1, &leaves)?;
        let mut level = self.level(recursive, below, &above_leaves)?;
        while level.len() > 1 {
            level = self.level(recursive, &self.itself, &level)?;
        }
        // A last node over one child makes the proof smaller.
        let inner = self.level(recursive, &self.itself, &level)?.pop();
        Ok(StarkProof {
            inner: inner.ok_or_else(|| vm_error("there is no segment to aggregate"))?,
            user_pvs_proof: public_values,
            deferral_merkle_proofs: None,
        })
    }

    fn level(
        &self,
        layer: &Layer<INTERNAL_ARITY>,
        child: &Child,
        proofs: &[SegmentProof],
    ) -> Result<Vec<SegmentProof>> {
        in_groups(proofs.len(), INTERNAL_ARITY, |group| {
            with_maker!(&self.generators, |maker| layer.prove(maker, child, &proofs[group]))
        })
    }
}

/// The proofs of the consecutive groups of `arity` among `count` children.
fn in_groups(
    count: usize,
    arity: usize,
    prove: impl Fn(Range<usize>) -> Result<SegmentProof> + Sync,
) -> Result<Vec<SegmentProof>> {
    let (proofs, failure) = (vec![OnceLock::new(); count.div_ceil(arity)], OnceLock::new());
    Crew::run(&failure, |crew| {
        let (proofs, prove) = (&proofs, &prove);
        let lane = move |first: usize| {
            let nodes = proofs.iter().enumerate().skip(first).step_by(LANES);
            crew.unless_failed(nodes).try_for_each(|(node, proof)| {
                let group = node * arity..count.min((node + 1) * arity);
                prove(group).map(|made| _ = proof.set(made))
            })
        };
        (1..LANES.min(proofs.len()))
            .for_each(|first| crew.spawn("aggregator", move || lane(first)));
        lane(0)
    });
    let proofs = proofs.into_iter().filter_map(OnceLock::into_inner);
    failure.into_inner().map_or_else(|| Ok(proofs.collect()), Err)
}
