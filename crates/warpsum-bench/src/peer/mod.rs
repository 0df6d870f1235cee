//! OpenVM's GPU prover at its fastest settings, and xlog's encoder.

mod aggregation;
mod cnf;
mod program;
mod segment;
mod transform;

use openvm_cuda_backend::{BabyBearPoseidon2GpuEngine, GpuProverConfig};
use openvm_stark_backend::SystemParams;

pub use self::{
    aggregation::aggregation, cnf::cnf, program::program, segment::segment, transform::transform,
};

/// It is faster with its codeword cached. Whether the other two settings help depends on the job.
fn settings(cache_stacked_matrix: bool, zerocheck_save_memory: bool) -> GpuProverConfig {
    GpuProverConfig { cache_stacked_matrix, cache_rs_code_matrix: true, zerocheck_save_memory }
}

fn engine(params: SystemParams, settings: GpuProverConfig) -> BabyBearPoseidon2GpuEngine {
    let mut engine = BabyBearPoseidon2GpuEngine::new(params);
    *engine.device_mut().prover_config_mut() = settings;
    engine
}
