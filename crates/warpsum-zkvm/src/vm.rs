//! A VM's keys and executors, which are the same for every guest.

use std::{path::Path, sync::Arc};

use openvm_circuit::arch::{ExecutorInventory, SystemConfig, VmCircuitConfig, VmExecutionConfig};
use openvm_sdk::keygen::AppProvingKey;
use openvm_sdk_config::{SdkVmConfig, SdkVmConfigExecutor};
use openvm_stark_backend::{SystemParams, keygen::types::MultiStarkProvingKey};
use tracing::info_span;
use warpsum_openvm::Config;

use crate::{
    Error, F, Result, VmConfig,
    config::{self, default_config},
    error::vm_error,
    execution::Quiet,
    panics::{both, caught},
    stored,
    traces::{OnCpu, TraceMaker},
};

const MAX_KEY_BYTES: u64 = 1 << 30;

/// One of OpenVM's VMs, and its proving key.
pub struct Vm {
    pub(crate) extensions: SdkVmConfig,
    key: MultiStarkProvingKey<Config>,
    pub(crate) executors: ExecutorInventory<SdkVmConfigExecutor<F>>,
    pub(crate) quiet_executors: Arc<ExecutorInventory<Quiet>>,
    pub(crate) air_of_executor: Vec<usize>,
    /// For each AIR, its rows if it is a table of one size.
    pub(crate) fixed_heights: Vec<Option<usize>>,
}

impl Vm {
    /// The VM of [`default_config`].
    pub fn new(params: SystemParams) -> Result<Self> {
        Self::with_config(default_config(params))
    }

    /// Generates the key that `cargo openvm keygen` makes from the same configuration, or takes it
    /// from the user's cache.
    pub fn with_config(config: VmConfig) -> Result<Self> {
        let _phase = info_span!("key").entered();
        let VmConfig { app_vm_config: extensions, system_params: params } = config;
        caught(Error::Config, || {
            let extensions = extensions.optimize();
            config::check(&extensions, &params)?;
            let generate = || {
                let airs = VmCircuitConfig::<Config>::create_airs(&extensions).map_err(vm_error)?;
                Ok(airs.keygen(&Config::default_from_params(params.clone())))
            };
            let executors =
                || VmExecutionConfig::<F>::create_executors(&extensions).map_err(vm_error);
            let chips = || {
                let chips = OnCpu.chips(&extensions)?.inventory;
                Ok((chips.executor_idx_to_air_idx(), chips.constant_trace_heights()))
            };
            let key = || stored::cached("proving key", &(&extensions, &params), generate);
            let ((key, (air_of_executor, fixed_heights)), (executors, quiet)) = both(
                Error::Config,
                || both(Error::Config, key, chips),
                || both(Error::Config, executors, executors),
            )?;
            let quiet_executors = Arc::new(quiet.transmute());
            Ok(Self { extensions, key, executors, quiet_executors, air_of_executor, fixed_heights })
        })
    }

    /// Reads an `app.pk`, and checks that this version of OpenVM makes the same key.
    pub fn read_key(path: &Path) -> Result<Self> {
        let other_version = || Error::KeyVersion { path: path.to_owned() };
        let stored: AppProvingKey<SdkVmConfig> =
            stored::from_bitcode(&warpsum_files::read(path, MAX_KEY_BYTES)?)
                .map_err(|_| other_version())?;
        let vm = Self::with_config(stored.app_config())?;
        let same = vm.key.vk_pre_hash == stored.app_vm_pk.vm_pk.vk_pre_hash;
        same.then_some(vm).ok_or_else(other_version)
    }

    /// Cuts segments where OpenVM's estimate of a proof's memory reaches `bytes`, not 15 GiB. The
    /// key does not depend on this.
    #[must_use]
    pub fn with_segment_memory(mut self, bytes: usize) -> Self {
        self.extensions.system.config.segmentation_max_memory = bytes;
        self
    }

    /// The estimate of a proof's memory at which a segment is cut.
    pub fn segment_memory(&self) -> usize {
        self.system().segmentation_max_memory
    }

    /// The proving key, for any engine.
    pub fn key(&self) -> &MultiStarkProvingKey<Config> {
        &self.key
    }

    /// The extensions, with their settings.
    pub fn extensions(&self) -> &SdkVmConfig {
        &self.extensions
    }

    pub(crate) fn system(&self) -> &SystemConfig {
        &self.extensions.system.config
    }
}
