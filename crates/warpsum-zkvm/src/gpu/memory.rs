//! Gives OpenVM's memory chips only the part of the guest's memory that is in use.
//!
//! They upload all 512 MiB for every segment, and hash it into a tree of 4 GiB. But they can also
//! take a short address space, under a path whose other side is zeros.

use std::{error::Error, mem};

use openvm_circuit::{
    arch::{
        ADDR_SPACE_OFFSET, AirInventory, ChipInventoryError, DenseRecordArena, VmBuilder,
        VmChipComplex,
    },
    system::{
        SystemChipComplex, SystemRecords, TouchedMemory,
        cuda::{
            SystemChipInventoryGPU,
            merkle_tree::{MemoryMerkleSubTree, cuda::merkle_tree::calculate_zero_hash},
        },
        memory::{
            CHUNK,
            online::{GuestMemory, LinearMemory},
        },
    },
};
use openvm_cuda_backend::{BabyBearPoseidon2GpuEngine, GpuBackend};
use openvm_cuda_common::{copy::MemCopyD2D, d_buffer::DeviceBuffer, stream::GpuDeviceCtx};
use openvm_sdk_config::SdkVmGpuBuilder;
use openvm_stark_backend::prover::{AirProvingContext, CommittedTraceData};
use warpsum_openvm::Config;

use super::InPlaceEngine;
use crate::{
    Digest, F,
    memory::{touched_len, used_runs},
};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Makes one of OpenVM's GPU builders serve [`InPlaceEngine`].
#[derive(Clone, Copy, Debug, Default)]
pub struct InPlaceBuilder<B = SdkVmGpuBuilder>(pub B);

impl<B> VmBuilder<InPlaceEngine> for InPlaceBuilder<B>
where
    B: VmBuilder<
            BabyBearPoseidon2GpuEngine,
            RecordArena = DenseRecordArena,
            SystemChipInventory = SystemChipInventoryGPU,
        >,
{
    type VmConfig = B::VmConfig;
    type RecordArena = DenseRecordArena;
    type SystemChipInventory = SparseSystem;

    fn create_chip_complex(
        &self,
        config: &B::VmConfig,
        airs: AirInventory<Config>,
        context: &GpuDeviceCtx,
    ) -> Result<VmChipComplex<Config, DenseRecordArena, GpuBackend, SparseSystem>, ChipInventoryError>
    {
        let VmChipComplex { system, inventory } =
            self.0.create_chip_complex(config, airs, context)?;
        let system = SparseSystem {
            chips: system,
            context: context.clone(),
            spaces: Vec::new(),
            zero_digests: DeviceBuffer::new(),
        };
        Ok(VmChipComplex { system, inventory })
    }
}

/// OpenVM's system chips, which see each address space only as far as it is used.
///
/// Like them it panics if the GPU fails, since their interface has no errors.
pub struct SparseSystem {
    chips: SystemChipInventoryGPU,
    context: GpuDeviceCtx,
    /// At the segment's start.
    spaces: Vec<DeviceBuffer<u8>>,
    /// The roots of unused trees, by height.
    zero_digests: DeviceBuffer<Digest>,
}

impl SparseSystem {
    fn zeros(&self, bytes: usize) -> Outcome<DeviceBuffer<u8>> {
        let buffer = DeviceBuffer::with_capacity_on(bytes, &self.context);
        buffer.fill_zero_on(&self.context)?;
        Ok(buffer)
    }

    fn upload(&self, bytes: &[u8]) -> Outcome<DeviceBuffer<u8>> {
        let runs = used_runs(bytes);
        let Some(last) = runs.last() else { return Ok(DeviceBuffer::new()) };
        let mut buffer = self.zeros(last.end.next_power_of_two())?;
        for run in runs {
            buffer.mut_slice(run.clone()).copy_from_host(&bytes[run], &self.context)?;
        }
        Ok(buffer)
    }

    /// Hands the chips each space and its tree, long enough for all that the segment touched.
    fn install(&mut self, touched: &TouchedMemory<F>) -> Outcome<()> {
        let config = self.chips.memory_inventory.merkle_tree.mem_config().clone();
        let height = config.memory_dimensions().address_height;
        if self.zero_digests.is_empty() {
            self.zero_digests = DeviceBuffer::with_capacity_on(height + 1, &self.context);
            // SAFETY: the buffer has a digest for every height from 0 to `height`.
            unsafe {
                calculate_zero_hash(&self.zero_digests, height, self.context.stream.as_raw())?
            };
        }
        for (space, mut cells) in mem::take(&mut self.spaces).into_iter().enumerate() {
            let layout = config.addr_spaces[space];
            let cell_bytes = layout.size().checked_div(layout.num_cells).unwrap_or(1);
            let len =
                touched_len(touched, space).max(CHUNK).next_power_of_two().min(layout.num_cells);
            if cells.len() < len * cell_bytes {
                let mut longer = self.zeros(len * cell_bytes)?;
                cells.device_copy_to_on(&mut longer, &self.context)?;
                cells = longer;
            }
            let inventory = &mut self.chips.memory_inventory;
            if let Some(index) = space.checked_sub(ADDR_SPACE_OFFSET as usize) {
                let leaves = cells.len() / cell_bytes / CHUNK;
                let mut tree = MemoryMerkleSubTree::new(leaves, 1 << height, &self.context);
                tree.build_async(&cells, index, &self.zero_digests, &self.context);
                inventory.merkle_tree.subtrees.push(tree);
            }
            inventory.initial_memory.push(cells);
        }
        let inventory = &mut self.chips.memory_inventory;
        let spaces = inventory.initial_memory.iter().skip(ADDR_SPACE_OFFSET as usize);
        inventory.boundary.initial_leaves = spaces.map(DeviceBuffer::as_raw_ptr).collect();
        Ok(())
    }
}

impl SystemChipComplex<DenseRecordArena, GpuBackend> for SparseSystem {
    fn load_program(&mut self, program: CommittedTraceData<GpuBackend>) {
        self.chips.load_program(program);
    }

    fn transport_init_memory_to_device(&mut self, memory: &GuestMemory) {
        let spaces = memory.memory.mem.iter().map(|cells| self.upload(cells.as_slice()));
        let spaces = spaces.collect::<Outcome<_>>();
        self.spaces =
            spaces.unwrap_or_else(|error| panic!("cannot upload the guest's memory: {error}"));
    }

    fn generate_proving_ctx(
        &mut self,
        records: SystemRecords<F>,
        arenas: Vec<DenseRecordArena>,
    ) -> Vec<AirProvingContext<GpuBackend>> {
        let installed = self.install(&records.touched_memory);
        installed.unwrap_or_else(|error| panic!("cannot hash the guest's memory: {error}"));
        self.chips.generate_proving_ctx(records, arenas)
    }

    fn memory_top_tree(&self) -> Option<&[Digest]> {
        self.chips.memory_top_tree()
    }
}
