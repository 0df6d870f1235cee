//! What a verifier needs of the aggregation tree.

use openvm_circuit::arch::SystemConfig;
use openvm_verify_stark_host::{
    pvs::VkCommit,
    vk::{VerificationBaseline, VmStarkVerifyingKey},
};
use serde::{Deserialize, Serialize};
use warpsum_device::Stream;

use super::{Aggregator, FIRST_RECURSIVE};
use crate::{Digest, F, Result, SegmentProof, VerifyingKey, Vm, stored, verifier::verify_under};

/// The key of one VM's aggregated proofs, whatever their guest.
#[derive(Clone, Serialize, Deserialize)]
pub struct AggregationKey {
    /// Of the three layers, from the lowest up.
    layers: [VerifyingKey; FIRST_RECURSIVE],
    /// To the keys of the VM and of those layers.
    commitments: [VkCommit<F>; 4],
}

impl Aggregator {
    /// The key that this aggregator's proofs verify under.
    pub fn key(&self) -> AggregationKey {
        let children = [&self.leaves.1, &self.above_leaves.1, &self.recursive.1, &self.itself];
        let layers = [
            &self.leaves.0.verifying_key,
            &self.above_leaves.0.verifying_key,
            &self.recursive.0.verifying_key,
        ];
        AggregationKey {
            layers: layers.map(|key| VerifyingKey::clone(key)),
            commitments: children.map(|child| child.commitment()),
        }
    }
}

impl AggregationKey {
    /// Unless the user's cache has this VM's key, makes it on the stream that `open` returns.
    pub fn new(open: impl FnOnce() -> Result<Stream>, vm: &Vm) -> Result<Self> {
        let make = || Ok(Aggregator::new(&open()?, vm)?.key());
        stored::cached("aggregation keys", &vm.key().vk_pre_hash, make)
    }

    /// Checks one node's proof alone, which says nothing yet of the run below it.
    pub(crate) fn verify_node(&self, level: usize, proof: &SegmentProof) -> Result<()> {
        verify_under(self.of_level(level), proof)
    }

    fn of_level(&self, level: usize) -> &VerifyingKey {
        &self.layers[level.clamp(1, FIRST_RECURSIVE) - 1]
    }

    pub(crate) fn for_program(
        &self,
        executable: Digest,
        system: &SystemConfig,
    ) -> VmStarkVerifyingKey {
        let [app, leaf, above_leaves, recursive] = self.commitments;
        let baseline = VerificationBaseline {
            app_exe_commit: executable,
            memory_dimensions: system.memory_config.memory_dimensions(),
            num_user_pvs: system.num_public_values,
            app_vk_commit: app,
            leaf_vk_commit: leaf,
            internal_for_leaf_vk_commit: above_leaves,
            internal_recursive_vk_commit: recursive,
            expected_def_hook_commit: None,
        };
        VmStarkVerifyingKey { mvk: self.of_level(FIRST_RECURSIVE).clone(), baseline }
    }
}
