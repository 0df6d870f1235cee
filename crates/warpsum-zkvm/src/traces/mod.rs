//! OpenVM's trace generators, for a segment or a node of the aggregation tree.

mod cpu;
mod tracer;

use openvm_circuit::{
    arch::{Arena, ExecutionError, VmChipComplex, VmExecState, execution_mode::PreflightCtx},
    system::{SystemChipComplex, memory::online::TracingMemory},
};
use openvm_sdk_config::SdkVmConfig;
use openvm_stark_backend::prover::{
    AirProvingContext, CommittedTraceData, MatrixDimensions, ProverBackend, ProvingContext,
};
use openvm_stark_sdk::config::baby_bear_poseidon2::EF;
use tracing::info_span;
use warpsum_device::Stream;
use warpsum_openvm::{Config, DeviceTrace, WarpsumDevice};

pub use self::cpu::Segment;
pub(crate) use self::{cpu::OnCpu, tracer::Tracer};
use crate::{Digest, F, Result, Vm, aggregation::Node, execution::Recording};

/// Where traces are made. OpenVM has one family of generators for the CPU and one for the GPU, each
/// typed by the prover that it was written for.
pub(crate) trait TraceMaker: Sync {
    type Backend: ProverBackend<Val = F, Challenge = EF, Commitment = Digest>;
    type Arena: Arena + Send;
    type System: SystemChipComplex<Self::Arena, Self::Backend>;

    /// The most threads that it pays to record segments on. Each holds one segment's records.
    const RECORDERS: usize;

    fn record(
        interpreter: &mut Recording,
        run: &mut Run<Self::Arena>,
    ) -> Result<(), ExecutionError>;

    fn chips(&self, extensions: &SdkVmConfig) -> Result<Chips<Self>>;

    /// Generators want their own prover's commitment to a cached trace, but read only its height
    /// and its digest. This has those, and the commitment to one cell.
    fn stand_in(&self, height: usize, digest: Digest) -> Result<CommittedTraceData<Self::Backend>>;

    fn node_traces<const N: usize>(
        &self,
        node: &Node<'_, N>,
    ) -> Result<ProvingContext<Self::Backend>>;

    /// Makes room on the device for a guest's memory that has grown to this size.
    fn make_room(&self, _vm: &Vm, _guest_bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Waits until the traces asked for so far are made.
    fn finish(&self) -> Result<()>;

    /// A finished trace, as our prover takes it.
    fn load(device: &WarpsumDevice, trace: &Matrix<Self>) -> Result<DeviceTrace>;
}

pub(crate) type Run<A> = VmExecState<F, TracingMemory, PreflightCtx<A>>;
pub(crate) type Matrix<T> = <<T as TraceMaker>::Backend as ProverBackend>::Matrix;
pub(crate) type Chips<T> = VmChipComplex<
    Config,
    <T as TraceMaker>::Arena,
    <T as TraceMaker>::Backend,
    <T as TraceMaker>::System,
>;

/// The fastest generators that this build has for a device.
pub(crate) enum Generators {
    Cpu,
    #[cfg(feature = "gpu-traces")]
    Gpu(crate::gpu::OnGpu),
}

impl Generators {
    #[cfg_attr(not(feature = "gpu-traces"), expect(unused_variables))]
    pub(crate) fn for_device(stream: &Stream) -> Result<Self> {
        #[cfg(feature = "gpu-traces")]
        if stream.device().info().gpu.is_some() {
            return crate::gpu::OnGpu::beside(stream).map(Self::Gpu);
        }
        Ok(Self::Cpu)
    }
}

/// Evaluates `$body` with `$maker` bound to the [`TraceMaker`] inside a [`Generators`].
macro_rules! with_maker {
    ($generators:expr, |$maker:ident| $body:expr) => {
        match $generators {
            $crate::traces::Generators::Cpu => {
                let $maker = &$crate::traces::OnCpu;
                $body
            }
            #[cfg(feature = "gpu-traces")]
            $crate::traces::Generators::Gpu($maker) => $body,
        }
    };
}
pub(crate) use with_maker;

/// The same traces for another prover, which has made its own commitment to each cached one.
pub(crate) fn transfer<A, B, E>(
    traces: &ProvingContext<A>,
    mut commitment: impl FnMut(&CommittedTraceData<A>) -> Result<CommittedTraceData<B>, E>,
    load: impl Fn(&A::Matrix) -> Result<B::Matrix, E>,
) -> Result<ProvingContext<B>, E>
where
    A: ProverBackend<Val = F>,
    B: ProverBackend<Val = F>,
{
    let _phase = info_span!("upload").entered();
    let present = traces.per_trace.iter().filter(|(_, trace)| trace.common_main.height() > 0);
    let transferred = present.map(|(air, trace)| {
        let cached = trace.cached_mains.iter().map(&mut commitment).collect::<Result<_, E>>()?;
        let (main, public_values) = (load(&trace.common_main)?, trace.public_values.clone());
        Ok((*air, AirProvingContext::new(cached, main, public_values)))
    });
    transferred.collect::<Result<_, E>>().map(ProvingContext::new)
}
