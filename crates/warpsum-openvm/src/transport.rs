//! Keys and traces, from the host to the device.

use std::sync::Arc;

use openvm_stark_backend::{
    keygen::types::{MultiStarkProvingKey, StarkVerifyingKey},
    p3_matrix::dense::RowMajorMatrix,
    prover::{
        ColMajorMatrix, CommittedTraceData, CpuColMajorBackend, DeviceDataTransporter,
        DeviceMultiStarkProvingKey, DeviceStarkProvingKey, MatrixDimensions, TraceCommitter,
        stacked_pcs::StackedPcsData,
    },
};
use openvm_stark_sdk::config::baby_bear_poseidon2 as theirs;
use rayon::prelude::*;
use warpsum_field::Matrix;
use warpsum_zerocheck::Air;

use crate::{
    AirRules, Config, DeviceTrace, Error, PcsData, WarpsumBackend, WarpsumDevice,
    cast::{cast, cast_vec},
    dag::dag,
    error::deferred,
};

type HostCommitment = StackedPcsData<theirs::F, theirs::Digest>;

impl WarpsumDevice {
    /// Uploads a trace as OpenVM's CPU trace generation leaves it, and transposes it on the device.
    pub fn upload_rows(&self, rows: &RowMajorMatrix<theirs::F>) -> Result<DeviceTrace, Error> {
        Ok(Matrix::from_rows(self.stream()?, cast(&rows.values), rows.height(), rows.width())?
            .into())
    }

    /// A column-major trace that another library made on this device, used where it lies.
    ///
    /// # Safety
    /// As for [`Stream::borrow`](warpsum_device::Stream::borrow), with `height * width` elements.
    #[allow(unsafe_code, reason = "the memory is another library's")]
    pub unsafe fn borrow_columns(
        &self,
        columns: *const theirs::F,
        (height, width): (usize, usize),
        lender: impl Send + Sync + 'static,
    ) -> Result<DeviceTrace, Error> {
        // SAFETY: the caller's promise; `cast` shows that their elements are ours.
        let values = unsafe { self.stream()?.borrow(columns as u64, height * width, lender)? };
        Ok(Matrix::new(values, height, width)?.into())
    }

    /// Commits to one trace alone, as a cached trace is.
    pub fn commit_cached(
        &self,
        trace: DeviceTrace,
    ) -> Result<CommittedTraceData<WarpsumBackend>, Error> {
        let (commitment, data) = self.commit(&[&trace])?;
        Ok(CommittedTraceData { commitment, trace, data: Arc::new(data) })
    }

    /// Compiles an AIR's constraints. A failure is returned by the proof that needs them.
    pub fn compile(
        &self,
        name: &str,
        key: &StarkVerifyingKey<theirs::F, theirs::Digest>,
    ) -> AirRules {
        let compile = || {
            let air = Air::new(self.stream()?, name, &dag(key)?, self.params.l_skip)?;
            if air.rotates() != key.params.need_rot {
                return Err(Error::Key(format!(
                    "is wrong about whether {name} reads the next row"
                )));
            }
            Ok(air)
        };
        AirRules(compile())
    }

    /// Committing again is quicker than uploading the host's codeword, which is in another order.
    fn recommit(&self, traces: &[&DeviceTrace], host: &HostCommitment) -> PcsData {
        match self.commit(traces) {
            Ok((root, data)) if host.commit().is_ok_and(|expected| expected == root) => data,
            Ok(_) => PcsData(Err(Error::Traces(
                "a preprocessed or cached trace was committed under other parameters or with other values".into(),
            ))),
            Err(error) => PcsData(Err(error)),
        }
    }

    fn committed(
        &self,
        trace: &ColMajorMatrix<theirs::F>,
        host: &HostCommitment,
    ) -> CommittedTraceData<WarpsumBackend> {
        let trace = self.transport_matrix_to_device(trace);
        let data = Arc::new(self.recommit(&[&trace], host));
        CommittedTraceData { commitment: host.commit().unwrap_or_default(), trace, data }
    }
}

impl DeviceDataTransporter<Config, WarpsumBackend> for WarpsumDevice {
    fn transport_pk_to_device(
        &self,
        key: &MultiStarkProvingKey<Config>,
    ) -> DeviceMultiStarkProvingKey<WarpsumBackend> {
        let preprocessed =
            |host: &Arc<HostCommitment>| self.committed(&host.mat_view(0).to_matrix(), host);
        let per_air = key.per_air.par_iter().map(|air| DeviceStarkProvingKey {
            air_name: air.air_name.clone(),
            vk: air.vk.clone(),
            preprocessed_data: air.preprocessed_data.as_ref().map(preprocessed),
            other_data: self.compile(&air.air_name, &air.vk),
        });
        DeviceMultiStarkProvingKey {
            per_air: per_air.collect(),
            trace_height_constraints: key.trace_height_constraints.clone(),
            max_constraint_degree: key.max_constraint_degree,
            params: key.params.clone(),
            vk_pre_hash: key.vk_pre_hash,
        }
    }

    fn transport_matrix_to_device(&self, columns: &ColMajorMatrix<theirs::F>) -> DeviceTrace {
        let (height, width) = (columns.height(), columns.width());
        let upload =
            |stream| Ok(Matrix::from_columns(stream, cast(&columns.values), height, width)?);
        DeviceTrace { height, width, matrix: self.stream().and_then(upload) }
    }

    fn transport_pcs_data_to_device(&self, host: &HostCommitment) -> PcsData {
        let upload = |index| self.transport_matrix_to_device(&host.mat_view(index).to_matrix());
        let traces: Vec<_> = (0..host.layout.mat_starts.len()).map(upload).collect();
        self.recommit(&Vec::from_iter(&traces), host)
    }

    fn transport_committed_trace_data_to_device(
        &self,
        host: &CommittedTraceData<CpuColMajorBackend<Config>>,
    ) -> CommittedTraceData<WarpsumBackend> {
        CommittedTraceData {
            commitment: host.commitment,
            ..self.committed(&host.trace, &host.data)
        }
    }

    /// # Panics
    /// If the device has failed. OpenVM calls this only to debug, and gives it no way to say so.
    fn transport_matrix_from_device_to_host(
        &self,
        trace: &DeviceTrace,
    ) -> ColMajorMatrix<theirs::F> {
        let columns = deferred(&trace.matrix).and_then(|matrix| Ok(matrix.to_columns()?));
        let columns = columns.unwrap_or_else(|error| panic!("cannot download a trace: {error}"));
        ColMajorMatrix::new(cast_vec(&columns), trace.width)
    }
}
