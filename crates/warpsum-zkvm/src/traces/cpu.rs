//! Traces made on the host's cores, and then uploaded.

use std::sync::Arc;

use openvm_circuit::{
    arch::{ExecutionError, MatrixRecordArena, VmBuilder, VmCircuitConfig},
    system::SystemChipInventory,
};
use openvm_cpu_backend::CpuBackend;
use openvm_recursion_circuit::system::{CachedTraceCtx, VerifierTraceGen};
use openvm_sdk_config::{SdkVmConfig, SdkVmCpuBuilder};
use openvm_stark_backend::{
    StarkEngine, StarkProtocolConfig,
    duplex_sponge::DuplexSpongeRecorder,
    p3_matrix::dense::RowMajorMatrix,
    prover::{
        ColMajorMatrix, CommittedTraceData, DeviceDataTransporter, ProverBackend, ProvingContext,
        stacked_pcs::stacked_commit,
    },
};
use warpsum_openvm::{Config, DeviceTrace, HostPermutation, WarpsumDevice};

use super::{Chips, Run, TraceMaker, Tracer, transfer};
use crate::{
    CpuEngine, DEFAULT_LOG_HEIGHT, Digest, F, Guest, Input, Result, Vm,
    aggregation::Node,
    app_params,
    error::vm_error,
    execution::{Executor, Recorder, Recording},
};

pub(crate) struct OnCpu;

impl TraceMaker for OnCpu {
    type Backend = CpuBackend<Config>;
    type Arena = MatrixRecordArena<F>;
    type System = SystemChipInventory<Config>;

    /// Here the records take as much memory as the traces, which take far longer to fill.
    const RECORDERS: usize = 2;

    fn record(
        interpreter: &mut Recording,
        run: &mut Run<Self::Arena>,
    ) -> Result<(), ExecutionError> {
        interpreter.execute_from_state(run)
    }

    fn chips(&self, extensions: &SdkVmConfig) -> Result<Chips<Self>> {
        let airs = extensions.create_airs().map_err(vm_error)?;
        VmBuilder::<CpuEngine>::create_chip_complex(&SdkVmCpuBuilder, extensions, airs, &())
            .map_err(vm_error)
    }

    fn stand_in(&self, height: usize, digest: Digest) -> Result<CommittedTraceData<Self::Backend>> {
        let engine = CpuEngine::new(app_params(DEFAULT_LOG_HEIGHT)?);
        let cell = ColMajorMatrix::new(vec![F::default()], 1);
        let (_, data) =
            stacked_commit(engine.config().hasher(), 0, 0, 0, 0, &[&cell]).map_err(vm_error)?;
        Ok(CommittedTraceData {
            commitment: digest,
            trace: RowMajorMatrix::new_col(vec![F::default(); height]),
            data: Arc::new(engine.device().transport_pcs_data_to_device(&data)),
        })
    }

    fn node_traces<const N: usize>(
        &self,
        node: &Node<'_, N>,
    ) -> Result<ProvingContext<Self::Backend>> {
        node.traces(self, &(), |lookups, cached| {
            let (cached, sponge) =
                (CachedTraceCtx::PcsData(cached), DuplexSpongeRecorder::from(HostPermutation));
            node.circuit.generate_proving_ctxs(
                node.child_key(),
                cached,
                node.proofs,
                lookups,
                &(),
                sponge,
            )
        })
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn load(device: &WarpsumDevice, trace: &RowMajorMatrix<F>) -> Result<DeviceTrace> {
        Ok(device.upload_rows(trace)?)
    }
}

/// The traces of one segment, on the host, for comparing engines.
pub struct Segment(ProvingContext<CpuBackend<Config>>);

impl Segment {
    /// Runs a guest as far as the end of its first segment.
    pub fn first(vm: &Vm, guest: &Guest, input: &Input) -> Result<Self> {
        let executor = Executor::new(vm, guest)?;
        let plan =
            executor.plans(input).next().ok_or_else(|| vm_error("the run has no segment"))?;
        let recorded = Recorder::new(&executor, input).record::<OnCpu>(&plan?, false)?;
        Ok(Self(Tracer::new(&OnCpu, vm, guest)?.trace(recorded)?.traces))
    }

    /// The number of cells in its traces, the program's left out.
    pub fn cells(&self) -> usize {
        self.0.common_main_traces().map(|(_, trace)| trace.values.len()).sum()
    }

    /// What any engine takes to prove this segment. `program` is that engine's commitment to
    /// [`Guest::trace`], and `upload` moves a trace to its device.
    pub fn upload<B, E>(
        &self,
        program: &CommittedTraceData<B>,
        upload: impl Fn(&RowMajorMatrix<F>) -> Result<B::Matrix, E>,
    ) -> Result<ProvingContext<B>, E>
    where
        B: ProverBackend<Val = F, Matrix: Clone>,
    {
        transfer(&self.0, |_| Ok(program.clone()), upload)
    }
}
