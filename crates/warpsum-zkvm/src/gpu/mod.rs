//! Traces made on the GPU by OpenVM's generators, and proved where they lie.

#![allow(unsafe_code, reason = "two libraries share the GPU's memory here")]

mod device;
mod engine;
mod memory;
mod recursion;

use std::{
    ffi::{c_int, c_void},
    sync::Arc,
};

use openvm_circuit::arch::{DenseRecordArena, ExecutionError, VmBuilder, VmCircuitConfig};
use openvm_cuda_backend::{
    DefaultHashScheme, GpuBackend, GpuHashScheme, GpuProverConfig, base::DeviceMatrix,
    stacked_pcs::stacked_commit,
};
use openvm_cuda_common::stream::GpuDeviceCtx;
use openvm_sdk::GenericSdk;
use openvm_sdk_config::SdkVmConfig;
use openvm_stark_backend::prover::{
    CommittedTraceData, MatrixDimensions, ProverBackend, ProvingContext,
};
use parking_lot::Mutex;
use warpsum_device::{Device, DeviceChoice, Stream};
use warpsum_openvm::{DeviceTrace, WarpsumDevice};

pub use self::{
    device::InPlaceDevice,
    engine::InPlaceEngine,
    memory::{InPlaceBuilder, SparseSystem},
};
use crate::{
    Digest, Error, F, Result, Vm,
    aggregation::Node,
    error::vm_error,
    execution::Recording,
    traces::{Chips, Run, TraceMaker},
};

/// `openvm_sdk::Sdk`, with Warpsum proving its segments.
pub type WarpsumSdk = GenericSdk<InPlaceEngine, InPlaceBuilder>;

pub(crate) struct OnGpu {
    context: GpuDeviceCtx,
    /// OpenVM's commitment to one cell.
    placeholder: Arc<<GpuBackend as ProverBackend>::PcsData>,
    device: Device,
    /// What OpenVM's pool, which never shrinks, has taken from that device's budget.
    taken: Mutex<usize>,
}

/// For each byte of the guest's memory: eight of its Merkle tree, itself, and a copy while it grows.
const BYTES_FOR_GUEST_BYTE: usize = 10;

/// OpenVM's pool of memory is on the first GPU, from before `main`.
fn check_first_gpu(stream: &Stream) -> Result<()> {
    match stream.device().info().choice {
        DeviceChoice::Cuda(0) => Ok(()),
        other => Err(Error::Vm(format!(
            "OpenVM makes traces on cuda:0, not {other}; choose the GPU with CUDA_VISIBLE_DEVICES"
        ))),
    }
}

/// The generators wait for the GPU dozens of times a segment. With priority, each wait is for one
/// block of the proof beside them and not for its whole kernel.
fn go_first(context: &GpuDeviceCtx) {
    /// `cudaStreamAttrValue`, a union whose priority is its first word.
    #[repr(C, align(8))]
    struct Value([c_int; 16]);
    const PRIORITY: c_int = 8;
    unsafe extern "C" {
        fn cudaStreamSetAttribute(stream: *mut c_void, attribute: c_int, value: &Value) -> c_int;
    }
    // SAFETY: the stream is live, and the types are those of driver_types.h. A refusal costs only time.
    unsafe { cudaStreamSetAttribute(context.stream.as_raw(), PRIORITY, &Value([-1; 16])) };
}

impl OnGpu {
    pub(crate) fn beside(stream: &Stream) -> Result<Self> {
        type Hash = <DefaultHashScheme as GpuHashScheme>::MerkleHash;
        check_first_gpu(stream)?;
        let context = GpuDeviceCtx::for_device(0).map_err(vm_error)?;
        go_first(&context);
        let cell = DeviceMatrix::with_capacity_on(1, 1, &context);
        cell.buffer().fill_zero_on(&context).map_err(vm_error)?;
        let (_, data) =
            stacked_commit::<Hash>(0, 1, 1, 0, &[&cell], GpuProverConfig::default(), &context)
                .map_err(vm_error)?;
        Ok(Self {
            context,
            placeholder: Arc::new(data),
            device: stream.device().clone(),
            taken: Mutex::new(0),
        })
    }
}

impl TraceMaker for OnGpu {
    type Backend = GpuBackend;
    type Arena = DenseRecordArena;
    type System = SparseSystem;

    /// Recording a segment takes three to four times as long as proving it, and replay adds to that.
    const RECORDERS: usize = 8;

    fn record(
        interpreter: &mut Recording,
        run: &mut Run<Self::Arena>,
    ) -> Result<(), ExecutionError> {
        interpreter.execute_from_state(run)
    }

    fn chips(&self, extensions: &SdkVmConfig) -> Result<Chips<Self>> {
        let (airs, builder): (_, InPlaceBuilder) =
            (extensions.create_airs().map_err(vm_error)?, InPlaceBuilder::default());
        builder.create_chip_complex(extensions, airs, &self.context).map_err(vm_error)
    }

    fn stand_in(&self, height: usize, digest: Digest) -> Result<CommittedTraceData<GpuBackend>> {
        let trace = DeviceMatrix::with_capacity_on(height, 1, &self.context);
        Ok(CommittedTraceData { commitment: digest, trace, data: self.placeholder.clone() })
    }

    fn node_traces<const N: usize>(
        &self,
        node: &Node<'_, N>,
    ) -> Result<ProvingContext<GpuBackend>> {
        node.traces(self, &self.context, |lookups, cached| {
            recursion::traces(node, lookups, cached, &self.context)
        })
    }

    /// Traces take less than half of the generators' share, and what does not fit the rest comes out
    /// of the prover's.
    fn make_room(&self, vm: &Vm, guest_bytes: usize) -> Result<()> {
        let (mut taken, available) = (self.taken.lock(), self.device.budget());
        let needed =
            (BYTES_FOR_GUEST_BYTE * guest_bytes).saturating_sub(vm.segment_memory() / 2 + *taken);
        if needed > 0 {
            self.device.set_budget(
                available.checked_sub(needed).ok_or(Error::Memory { needed, available })?,
            );
            *taken += needed;
            self.device.trim()?;
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.context.stream.synchronize().map_err(vm_error)
    }

    fn load(device: &WarpsumDevice, trace: &DeviceMatrix<F>) -> Result<DeviceTrace> {
        let (columns, shape) = (trace.buffer().as_ptr(), (trace.height(), trace.width()));
        // SAFETY: the trace is finished, on this device, and lives as long as its clone. CUDA aligns
        // it to 256 bytes, and no generator keeps a trace to write to.
        Ok(unsafe { device.borrow_columns(columns, shape, trace.clone())? })
    }
}
