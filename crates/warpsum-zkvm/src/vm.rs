//! Runs a guest with OpenVM's executor, and makes its traces a segment at a time.

use std::{ops::RangeInclusive, sync::Arc, vec};

use openvm_circuit::{
    arch::{
        ExecutionError, VirtualMachine, VmCircuitConfig, VmState, execution_mode::Segment as Plan,
        hasher::poseidon2::vm_poseidon2_hasher,
        interpreter_preflight::PreflightInterpretedInstance,
    },
    system::memory::{CHUNK, merkle::public_values::UserPublicValuesProof},
};
use openvm_cpu_backend::CpuBackend;
use openvm_stark_backend::{
    StarkEngine, StarkProtocolConfig, SystemParams,
    keygen::types::MultiStarkProvingKey,
    p3_matrix::dense::RowMajorMatrix,
    prover::{
        AirProvingContext, ColMajorMatrix, CommittedTraceData, DeviceDataTransporter,
        ProverBackend, ProvingContext, stacked_pcs::stacked_commit,
    },
};
use openvm_stark_sdk::config::{MAX_APP_LOG_STACKED_HEIGHT, app_params_with_100_bits_security};
use tracing::info_span;
use warpsum_openvm::Config;

use crate::{
    Error, F, Guest, Input, Result,
    config::{Chips, CpuEngine, Extensions, ExtensionsExecutor},
    panics::caught,
};

/// The stacked heights that the VM works with, as powers of two. Its largest fixed table has 2¹⁹ rows.
pub const LOG_HEIGHTS: RangeInclusive<usize> = 19..=MAX_APP_LOG_STACKED_HEIGHT;
/// The stacked height of OpenVM's own benchmarks. A greater one makes fewer and longer segments.
pub const DEFAULT_LOG_HEIGHT: usize = 21;

/// OpenVM's parameters for app proofs, at 100 bits of security.
pub fn app_params(log_height: usize) -> Result<SystemParams> {
    if !LOG_HEIGHTS.contains(&log_height) {
        return Err(Error::Vm(format!(
            "a stacked height of 2^{log_height} is outside {LOG_HEIGHTS:?}"
        )));
    }
    Ok(app_params_with_100_bits_security(log_height))
}

/// The RV32IM VM with Keccak, and its proving key.
pub struct Vm {
    pub(crate) extensions: Extensions,
    key: MultiStarkProvingKey<Config>,
}

fn vm_error(error: impl ToString) -> Error {
    Error::Vm(error.to_string())
}

fn guest_error(error: ExecutionError) -> Error {
    match error {
        ExecutionError::FailedWithExitCode(code) => Error::Exit(code),
        ExecutionError::HintOutOfBounds { pc } => {
            Error::Trap(format!("at pc {pc} it read past the end of its input"))
        }
        error => Error::Trap(error.to_string()),
    }
}

impl Vm {
    /// Generates the key.
    pub fn new(params: SystemParams) -> Result<Self> {
        let _phase = info_span!("key").entered();
        let extensions = Extensions::new();
        let airs = VmCircuitConfig::<Config>::create_airs(&extensions).map_err(vm_error)?;
        let key = caught(Error::Vm, || Ok(airs.keygen(&Config::default_from_params(params))))?;
        Ok(Self { extensions, key })
    }

    /// Cuts segments where OpenVM's estimate of a proof's memory reaches `bytes`, not 15 GiB. The
    /// key does not depend on this.
    #[must_use]
    pub fn with_segment_memory(mut self, bytes: usize) -> Self {
        self.extensions.system.segmentation_max_memory = bytes;
        self
    }

    /// The proving key, for any engine.
    pub fn key(&self) -> &MultiStarkProvingKey<Config> {
        &self.key
    }

    /// Runs the guest to its end, to find where its segments are cut.
    pub fn execute(&self, guest: &Guest, input: &Input) -> Result<Execution> {
        let _phase = info_span!("execution").entered();
        let (engine, executable) = (CpuEngine::new(self.key.params.clone()), &guest.executable);
        let key = engine.device().transport_pk_to_device(&self.key);
        let program = uncommitted(&engine, guest.trace())?;
        let mut machine =
            VirtualMachine::new(engine, Chips, self.extensions.clone(), key).map_err(vm_error)?;
        machine.load_program(program);

        let unrunnable =
            |error: openvm_circuit::arch::StaticProgramError| Error::Program(error.to_string());
        let (plans, _) = caught(Error::Trap, || {
            let meter = machine.metered_interpreter(executable).map_err(unrunnable)?;
            meter
                .execute_metered(input.items.clone(), machine.build_metered_ctx(executable))
                .map_err(guest_error)
        })?;
        Ok(Execution {
            interpreter: machine.preflight_interpreter(executable).map_err(unrunnable)?,
            state: Some(machine.create_initial_state(executable, input.items.clone())),
            instructions: plans.iter().map(|plan| plan.num_insns).sum(),
            plans: plans.into_iter(),
            machine,
        })
    }
}

/// The program chip wants a CPU commitment beside the program's trace, but reads only the trace.
/// It gets the commitment to one cell; each engine commits to the real trace for itself.
fn uncommitted(
    engine: &CpuEngine,
    trace: RowMajorMatrix<F>,
) -> Result<CommittedTraceData<CpuBackend<Config>>> {
    let cell = ColMajorMatrix::new(vec![F::default()], 1);
    let (commitment, data) =
        stacked_commit(engine.config().hasher(), 0, 0, 0, 0, &[&cell]).map_err(vm_error)?;
    Ok(CommittedTraceData {
        commitment,
        trace,
        data: Arc::new(engine.device().transport_pcs_data_to_device(&data)),
    })
}

/// A run that is known to succeed. As an iterator it replays each segment and makes its traces.
pub struct Execution {
    machine: VirtualMachine<CpuEngine, Chips>,
    interpreter: PreflightInterpretedInstance<F, ExtensionsExecutor<F>>,
    /// `None` after a failure.
    state: Option<VmState<F>>,
    plans: vec::IntoIter<Plan>,
    instructions: u64,
}

impl Execution {
    /// How many instructions the whole run takes.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    fn replay(&mut self, plan: &Plan) -> Result<Segment> {
        let state = self.state.take().ok_or_else(|| vm_error("an earlier segment failed"))?;
        self.machine.transport_init_memory_to_device(&state.memory);
        let replayed = self.machine.execute_preflight(
            &mut self.interpreter,
            state,
            Some(plan.num_insns),
            &plan.trace_heights,
        );
        let replayed = replayed.map_err(guest_error)?;
        let traces =
            self.machine.generate_proving_ctx(replayed.system_records, replayed.record_arenas);
        self.state = Some(replayed.to_state);
        traces.map(Segment).map_err(vm_error)
    }

    /// After the last segment: the public values, with their path to the final memory's root.
    pub(crate) fn public_values(&self) -> Result<UserPublicValuesProof<CHUNK, F>> {
        let (Some(state), Some(top_tree)) = (&self.state, self.machine.memory_top_tree()) else {
            return Err(vm_error("the run has no final memory"));
        };
        let system = &self.machine.config().system;
        let (dimensions, count) =
            (system.memory_config.memory_dimensions(), system.num_public_values);
        Ok(UserPublicValuesProof::compute(
            dimensions,
            count,
            &vm_poseidon2_hasher(),
            &state.memory.memory,
            top_tree,
        ))
    }
}

impl Iterator for Execution {
    type Item = Result<Segment>;

    fn next(&mut self) -> Option<Self::Item> {
        let plan = self.plans.next()?;
        Some(info_span!("traces").in_scope(|| caught(Error::Trap, || self.replay(&plan))))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.plans.size_hint()
    }
}

impl ExactSizeIterator for Execution {}

/// The traces of one segment, on the host.
pub struct Segment(ProvingContext<CpuBackend<Config>>);

impl Segment {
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
        let _phase = info_span!("upload").entered();
        let traces = self.0.per_trace.iter().map(|(air, trace)| {
            // The program's is the only cached trace of this VM.
            let cached = vec![program.clone(); trace.cached_mains.len()];
            Ok((
                *air,
                AirProvingContext::new(
                    cached,
                    upload(&trace.common_main)?,
                    trace.public_values.clone(),
                ),
            ))
        });
        traces.collect::<Result<_, E>>().map(ProvingContext::new)
    }
}
