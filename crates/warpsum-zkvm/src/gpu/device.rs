//! OpenVM's GPU device under another name, since an engine's error type is that of its device.

use openvm_cuda_backend::{GpuBackend, GpuDevice, base::DeviceMatrix, sponge::DuplexSpongeGpu};
use openvm_cuda_common::stream::GpuDeviceCtx;
use openvm_stark_backend::{
    keygen::types::MultiStarkProvingKey,
    proof::{BatchConstraintProof, GkrProof, StackingProof, WhirProof},
    prover::{
        ColMajorMatrix, DeviceDataTransporter, DeviceMultiStarkProvingKey, MultiRapProver,
        OpeningProver, ProverBackend, ProverDevice, ProvingContext, TraceCommitter,
        stacked_pcs::StackedPcsData,
    },
};
use openvm_stark_sdk::config::baby_bear_poseidon2::EF;
use warpsum_openvm::Config;

use crate::{Digest, Error, F, Result, error::vm_error};

type Key = DeviceMultiStarkProvingKey<GpuBackend>;
type PcsData = <GpuBackend as ProverBackend>::PcsData;

/// The device of [`InPlaceEngine`](super::InPlaceEngine).
#[derive(Clone)]
pub struct InPlaceDevice(pub(super) GpuDevice);

impl InPlaceDevice {
    fn transporter(&self) -> &impl DeviceDataTransporter<Config, GpuBackend> {
        &self.0
    }
}

impl ProverDevice<GpuBackend, DuplexSpongeGpu> for InPlaceDevice {
    type Error = Error;
    type DeviceCtx = GpuDeviceCtx;

    fn device_ctx(&self) -> &GpuDeviceCtx {
        &self.0.device_ctx
    }
}

impl TraceCommitter<GpuBackend> for InPlaceDevice {
    type Error = Error;

    fn commit(&self, traces: &[&DeviceMatrix<F>]) -> Result<(Digest, PcsData)> {
        TraceCommitter::<GpuBackend>::commit(&self.0, traces).map_err(vm_error)
    }
}

impl MultiRapProver<GpuBackend, DuplexSpongeGpu> for InPlaceDevice {
    type PartialProof = (GkrProof<Config>, BatchConstraintProof<Config>);
    type Artifacts = Vec<EF>;
    type Error = Error;

    fn prove_rap_constraints(
        &self,
        transcript: &mut DuplexSpongeGpu,
        key: &Key,
        traces: &ProvingContext<GpuBackend>,
        common: &PcsData,
    ) -> Result<(Self::PartialProof, Vec<EF>)> {
        self.0.prove_rap_constraints(transcript, key, traces, common).map_err(vm_error)
    }
}

impl OpeningProver<GpuBackend, DuplexSpongeGpu> for InPlaceDevice {
    type OpeningProof = (StackingProof<Config>, WhirProof<Config>);
    type OpeningPoints = Vec<EF>;
    type Error = Error;

    fn prove_openings(
        &self,
        transcript: &mut DuplexSpongeGpu,
        key: &Key,
        traces: ProvingContext<GpuBackend>,
        common: PcsData,
        point: Vec<EF>,
    ) -> Result<Self::OpeningProof> {
        self.0.prove_openings(transcript, key, traces, common, point).map_err(vm_error)
    }
}

impl DeviceDataTransporter<Config, GpuBackend> for InPlaceDevice {
    fn transport_pk_to_device(&self, key: &MultiStarkProvingKey<Config>) -> Key {
        self.transporter().transport_pk_to_device(key)
    }

    fn transport_matrix_to_device(&self, matrix: &ColMajorMatrix<F>) -> DeviceMatrix<F> {
        self.transporter().transport_matrix_to_device(matrix)
    }

    fn transport_pcs_data_to_device(&self, data: &StackedPcsData<F, Digest>) -> PcsData {
        self.transporter().transport_pcs_data_to_device(data)
    }

    fn transport_matrix_from_device_to_host(&self, matrix: &DeviceMatrix<F>) -> ColMajorMatrix<F> {
        self.transporter().transport_matrix_from_device_to_host(matrix)
    }
}
