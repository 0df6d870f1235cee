//! What a verifier needs of the aggregation tree.

use openvm_circuit::arch::SystemConfig;
use openvm_verify_stark_host::{
    pvs::VkCommit,
    vk::{VerificationBaseline, VmStarkVerifyingKey},
};
use serde::{Deserialize, Serialize};
use warpsum_device::Stream;

use super::Aggregator;
use crate::{Digest, F, Result, VerifyingKey, Vm, stored};

/// The key of one VM's aggregated proofs, whatever their guest.
#[derive(Clone, Serialize, Deserialize)]
pub struct AggregationKey {
    root: VerifyingKey,
    /// To the keys of the VM and of the three layers, from the lowest up.
    commitments: [VkCommit<F>; 4],
}

impl Aggregator {
    /// The key that this aggregator's proofs verify under.
    pub fn key(&self) -> AggregationKey {
        let children = [&self.leaves.1, &self.above_leaves.1, &self.recursive.1, &self.itself];
        let root = VerifyingKey::clone(&self.recursive.0.verifying_key);
        AggregationKey { root, commitments: children.map(|child| child.commitment()) }
    }
}

impl AggregationKey {
    /// Unless the user's cache has this VM's key, makes it on the stream that `open` returns.
    pub fn new(open: impl FnOnce() -> Result<Stream>, vm: &Vm) -> Result<Self> {
        let make = || Ok(Aggregator::new(&open()?, vm)?.key());
        stored::cached("aggregation key", &vm.key().vk_pre_hash, make)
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
        VmStarkVerifyingKey { mvk: self.root.clone(), baseline }
    }
}
