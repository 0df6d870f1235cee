//! An engine with the types of OpenVM's GPU prover, whose proofs are made by Warpsum.

use std::collections::HashMap;

use openvm_cuda_backend::{BabyBearPoseidon2GpuEngine, GpuBackend, sponge::DuplexSpongeGpu};
use openvm_stark_backend::{
    StarkEngine, SystemParams,
    prover::{
        CommittedTraceData, Coordinator, DeviceMultiStarkProvingKey, DeviceStarkProvingKey,
        ProvingContext,
    },
};
use parking_lot::Mutex;
use warpsum_openvm::{Config, WarpsumBackend, WarpsumEngine};

use super::{InPlaceDevice, OnGpu, check_first_gpu};
use crate::{
    Digest, Error, Result, SegmentProof,
    error::vm_error,
    traces::{TraceMaker, transfer},
};

/// Takes the place of `BabyBearPoseidon2GpuEngine` under OpenVM's GPU trace generators.
///
/// Its first proof compiles the key and commits to the cached traces, and later ones reuse those.
pub struct InPlaceEngine {
    device: InPlaceDevice,
    ours: WarpsumEngine,
    last: Mutex<Prepared>,
}

/// Only what the last proof used is kept, so an engine that serves many programs does not grow.
#[derive(Default)]
struct Prepared {
    key: Option<DeviceMultiStarkProvingKey<WarpsumBackend>>,
    cached: HashMap<Digest, CommittedTraceData<WarpsumBackend>>,
}

impl InPlaceEngine {
    /// OpenVM keeps the codeword of its own commitment private.
    fn recommit(
        &self,
        theirs: &CommittedTraceData<GpuBackend>,
    ) -> Result<CommittedTraceData<WarpsumBackend>> {
        let device = self.ours.device();
        let ours = device.commit_cached(OnGpu::load(device, &theirs.trace)?)?;
        if ours.commitment != theirs.commitment {
            return Err(vm_error("a cached trace was committed under other parameters"));
        }
        Ok(ours)
    }

    fn compile(
        &self,
        key: &DeviceMultiStarkProvingKey<GpuBackend>,
    ) -> Result<DeviceMultiStarkProvingKey<WarpsumBackend>> {
        let air = |air: &DeviceStarkProvingKey<GpuBackend>| {
            Ok(DeviceStarkProvingKey {
                air_name: air.air_name.clone(),
                vk: air.vk.clone(),
                preprocessed_data: air
                    .preprocessed_data
                    .as_ref()
                    .map(|d| self.recommit(d))
                    .transpose()?,
                other_data: self.ours.device().compile(&air.air_name, &air.vk),
            })
        };
        Ok(DeviceMultiStarkProvingKey::new(
            key.per_air.iter().map(air).collect::<Result<_>>()?,
            key.trace_height_constraints.clone(),
            key.max_constraint_degree,
            key.params.clone(),
            key.vk_pre_hash,
        ))
    }
}

impl StarkEngine for InPlaceEngine {
    type SC = Config;
    type PB = GpuBackend;
    type PD = InPlaceDevice;
    type TS = DuplexSpongeGpu;

    fn new(params: SystemParams) -> Self {
        let device =
            InPlaceDevice(BabyBearPoseidon2GpuEngine::new(params.clone()).device().clone());
        Self { device, ours: WarpsumEngine::new(params), last: Mutex::default() }
    }

    fn config(&self) -> &Config {
        self.ours.config()
    }

    fn device(&self) -> &InPlaceDevice {
        &self.device
    }

    fn initial_transcript(&self) -> DuplexSpongeGpu {
        DuplexSpongeGpu::default()
    }

    /// OpenVM's own prover, for callers that take its steps one by one.
    fn prover_from_transcript(
        &self,
        transcript: DuplexSpongeGpu,
    ) -> Coordinator<Config, GpuBackend, InPlaceDevice, DuplexSpongeGpu> {
        Coordinator::new(GpuBackend::default(), self.device.clone(), transcript)
    }

    fn prove(
        &self,
        key: &DeviceMultiStarkProvingKey<GpuBackend>,
        made: ProvingContext<GpuBackend>,
    ) -> Result<SegmentProof, Error> {
        check_first_gpu(self.ours.device().stream()?)?;
        self.device.0.device_ctx.stream.synchronize().map_err(vm_error)?;
        let last = &mut *self.last.lock();
        let same = last.key.take().filter(|ours| ours.vk_pre_hash == key.vk_pre_hash);
        let key = last.key.insert(same.map_or_else(|| self.compile(key), Ok)?);

        let earlier = std::mem::take(&mut last.cached);
        let commitment = |theirs: &CommittedTraceData<GpuBackend>| {
            let ours = earlier
                .get(&theirs.commitment)
                .cloned()
                .map_or_else(|| self.recommit(theirs), Ok)?;
            last.cached.insert(theirs.commitment, ours.clone());
            Ok(ours)
        };
        let traces = transfer(&made, commitment, |trace| OnGpu::load(self.ours.device(), trace))?;
        drop(made);
        Ok(self.ours.prove(key, traces)?)
    }
}
