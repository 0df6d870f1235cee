//! The VM: RV32IM with input, output and Keccak.
//!
//! The extensions come in the SDK's order, so the key equals that of an `openvm.toml` which names
//! `rv32i`, `rv32m`, `io` and `keccak`.

use openvm_circuit::{
    arch::{instructions::DEFERRAL_AS, *},
    derive::VmConfig,
    system::{SystemChipInventory, SystemCpuBuilder, SystemExecutor},
};
use openvm_cpu_backend::CpuBackend;
use openvm_keccak256_circuit::{Keccak256, Keccak256CpuProverExt, Keccak256Executor};
use openvm_keccak256_transpiler::Keccak256TranspilerExtension;
use openvm_rv32im_circuit::{
    Rv32I, Rv32IExecutor, Rv32ImCpuProverExt, Rv32Io, Rv32IoExecutor, Rv32M, Rv32MExecutor,
};
use openvm_rv32im_transpiler::{
    Rv32ITranspilerExtension, Rv32IoTranspilerExtension, Rv32MTranspilerExtension,
};
use openvm_stark_sdk::config::baby_bear_poseidon2::BabyBearPoseidon2CpuEngine;
use openvm_transpiler::transpiler::Transpiler;
use serde::{Deserialize, Serialize};
use warpsum_openvm::Config;

use crate::F;

/// OpenVM's chips are typed by this engine. It never proves anything here.
pub(crate) type CpuEngine = BabyBearPoseidon2CpuEngine;

#[derive(Clone, Debug, VmConfig, Serialize, Deserialize)]
pub(crate) struct Extensions {
    #[config(executor = "SystemExecutor<F>")]
    pub(crate) system: SystemConfig,
    #[extension]
    rv32i: Rv32I,
    #[extension]
    io: Rv32Io,
    #[extension]
    keccak: Keccak256,
    #[extension]
    rv32m: Rv32M,
}

impl InitFileGenerator for Extensions {}

impl Extensions {
    pub(crate) fn new() -> Self {
        let mut system = SystemConfig::default();
        system.memory_config.addr_spaces[DEFERRAL_AS as usize].num_cells = 0;
        Self { system, rv32i: Rv32I, io: Rv32Io, keccak: Keccak256, rv32m: Rv32M::default() }
    }
}

pub(crate) fn transpiler() -> Transpiler<F> {
    Transpiler::default()
        .with_extension(Rv32ITranspilerExtension)
        .with_extension(Rv32IoTranspilerExtension)
        .with_extension(Keccak256TranspilerExtension)
        .with_extension(Rv32MTranspilerExtension)
}

pub(crate) struct Chips;

impl VmBuilder<CpuEngine> for Chips {
    type VmConfig = Extensions;
    type SystemChipInventory = SystemChipInventory<Config>;
    type RecordArena = MatrixRecordArena<F>;

    fn create_chip_complex(
        &self,
        config: &Extensions,
        airs: AirInventory<Config>,
        context: &(),
    ) -> Result<
        VmChipComplex<Config, Self::RecordArena, CpuBackend<Config>, Self::SystemChipInventory>,
        ChipInventoryError,
    > {
        let mut chips = VmBuilder::<CpuEngine>::create_chip_complex(
            &SystemCpuBuilder,
            &config.system,
            airs,
            context,
        )?;
        let inventory = &mut chips.inventory;
        VmProverExtension::<CpuEngine, _, _>::extend_prover(
            &Rv32ImCpuProverExt,
            &config.rv32i,
            inventory,
        )?;
        VmProverExtension::<CpuEngine, _, _>::extend_prover(
            &Rv32ImCpuProverExt,
            &config.io,
            inventory,
        )?;
        VmProverExtension::<CpuEngine, _, _>::extend_prover(
            &Keccak256CpuProverExt,
            &config.keccak,
            inventory,
        )?;
        VmProverExtension::<CpuEngine, _, _>::extend_prover(
            &Rv32ImCpuProverExt,
            &config.rv32m,
            inventory,
        )?;
        Ok(chips)
    }
}
