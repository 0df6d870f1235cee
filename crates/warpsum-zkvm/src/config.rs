//! What a VM is made from: OpenVM's extensions and proof parameters.

use std::{ops::RangeInclusive, path::Path};

use num_bigint::BigUint;
use openvm_circuit::{
    arch::MemoryCellType,
    system::memory::{POINTER_MAX_BITS, merkle::public_values::PUBLIC_VALUES_AS},
};
use openvm_sdk::config::AppConfig;
use openvm_sdk_config::{SdkVmConfig, UnitStruct};
use openvm_stark_backend::SystemParams;
use openvm_stark_sdk::config::{MAX_APP_LOG_STACKED_HEIGHT, app_params_with_100_bits_security};

use crate::{Error, Result, panics::caught};

/// The contents of an `openvm.toml`.
pub type VmConfig = AppConfig<SdkVmConfig>;

/// The stacked heights that the VM works with, as powers of two. Its largest fixed table has 2¹⁹
/// rows, or 2²¹ with big integers.
pub const LOG_HEIGHTS: RangeInclusive<usize> = 19..=MAX_APP_LOG_STACKED_HEIGHT;
/// The stacked height of OpenVM's own benchmarks. A greater one makes fewer and longer segments.
pub const DEFAULT_LOG_HEIGHT: usize = 21;

const MAX_CONFIG_BYTES: u64 = 1 << 20;
const MAX_MODULUS_BITS: u64 = 384;

/// OpenVM's parameters for app proofs, at 100 bits of security.
pub fn app_params(log_height: usize) -> Result<SystemParams> {
    if !LOG_HEIGHTS.contains(&log_height) {
        return Err(Error::Config(format!(
            "a stacked height of 2^{log_height} is outside {LOG_HEIGHTS:?}"
        )));
    }
    Ok(app_params_with_100_bits_security(log_height))
}

/// RV32IM with input, output and Keccak.
pub fn default_config(params: SystemParams) -> VmConfig {
    AppConfig::new(SdkVmConfig { keccak: Some(UnitStruct {}), ..SdkVmConfig::riscv32() }, params)
}

/// Reads an `openvm.toml`. Unless it has `system_params`, its stacked height is 2²⁴, as in
/// `cargo openvm`.
pub fn read_config(path: &Path) -> Result<VmConfig> {
    let text = warpsum_files::read_text(path, MAX_CONFIG_BYTES)?;
    let malformed = |error: toml::de::Error| {
        Error::Config(format!("{} is not an openvm.toml of OpenVM 2.0: {error}", path.display()))
    };
    let unknown = |key: serde_ignored::Path<'_>| {
        tracing::warn!("{} has {key}, which OpenVM 2.0 does not know and ignores", path.display());
    };
    caught(Error::Config, || {
        serde_ignored::deserialize(toml::Deserializer::new(&text), unknown).map_err(malformed)
    })
}

/// Refuses what OpenVM would only panic on, and what Warpsum does not prove.
pub(crate) fn check(config: &SdkVmConfig, params: &SystemParams) -> Result<()> {
    let refuse = |problem: &str| Err(Error::Config(problem.into()));
    if config.deferral.is_some() {
        return refuse("the deferral extension is not supported; remove [app_vm_config.deferral]");
    }
    let memory = &config.system.config.memory_config;
    check_sizes(config, params)?;
    let mut moduli = config.modular.iter().flat_map(|extension| &extension.supported_moduli);
    if let Some(modulus) = moduli.find(|modulus| !is_usable(modulus)) {
        return refuse(&format!(
            "the modulus {modulus} is no odd prime of up to {MAX_MODULUS_BITS} bits"
        ));
    }
    for (space, cells) in memory.addr_spaces.iter().enumerate() {
        let usual = space <= PUBLIC_VALUES_AS as usize
            && cells.layout == MemoryCellType::U8
            && cells.num_cells.is_power_of_two()
            && cells.num_cells <= 1 << POINTER_MAX_BITS;
        if cells.num_cells > 0 && !usual {
            return refuse(&format!(
                "address space {space} is not supported; only spaces 1 to 3 may have cells, \
                 which are bytes, a power of two of them up to 2^{POINTER_MAX_BITS}"
            ));
        }
    }
    Ok(())
}

/// Unless the modulus's lowest bits give it a non-residue, OpenVM searches until it finds one.
fn is_usable(modulus: &BigUint) -> bool {
    let is_non_residue =
        |base: u32| BigUint::from(base).modpow(&(modulus >> 1), modulus) + 1u32 == *modulus;
    let is_given = modulus.bit(1) || modulus.bit(2);
    modulus.bit(0)
        && modulus.bits() <= MAX_MODULUS_BITS
        && (is_given || modulus.bits() > 1 && (2..1000).any(is_non_residue))
}

/// OpenVM allocates by these numbers. Each limit is the most that its tallest trace could hold, or
/// else far above any use.
fn check_sizes(config: &SdkVmConfig, params: &SystemParams) -> Result<()> {
    let (system, tallest) = (&config.system.config, *LOG_HEIGHTS.end());
    let memory = &system.memory_config;
    let tuples = config.rv32m.iter().map(|m| m.range_tuple_checker_sizes);
    let tuples = tuples.chain(config.bigint.iter().map(|big| big.range_tuple_checker_sizes));
    let sizes = [
        (
            "the product of range_tuple_checker_sizes",
            tuples.map(|[a, b]| a as usize * b as usize).max().unwrap_or(0),
            1 << tallest,
        ),
        ("decomp", memory.decomp, tallest - 1),
        ("num_public_values", system.num_public_values, 1 << 20),
        ("addr_space_height", memory.addr_space_height, 8),
        ("pointer_max_bits", memory.pointer_max_bits, POINTER_MAX_BITS),
        ("timestamp_max_bits", memory.timestamp_max_bits, 29),
        (
            "max_constraint_degree",
            system.max_constraint_degree.max(params.max_constraint_degree),
            16,
        ),
        ("l_skip + n_stack", params.l_skip.saturating_add(params.n_stack), 27),
        ("log_blowup", params.log_blowup, 8),
        ("WHIR's k", params.whir.k, 8),
        (
            "num_queries",
            params.whir.rounds.iter().map(|round| round.num_queries).max().unwrap_or(0),
            1 << 12,
        ),
    ];
    match sizes.into_iter().find(|&(_, size, limit)| size > limit) {
        Some((name, size, limit)) => {
            Err(Error::Config(format!("{name} is {size}; the limit is {limit}")))
        }
        None => Ok(()),
    }
}
