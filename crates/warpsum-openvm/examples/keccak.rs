//! Proves Plonky3's Keccak AIR whole, and then names the row that a swap of two cells breaks.

use openvm_stark_backend::StarkEngine;
use openvm_stark_sdk::config::app_params_with_100_bits_security;
use p3_keccak_air::KeccakAir;
use warpsum_openvm::{Plonky3Prover, WarpsumEngine};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (air, engine) = (KeccakAir {}, WarpsumEngine::new(app_params_with_100_bits_security(15)));
    let prover = Plonky3Prover::new(&engine, &air, 256)?;
    let mut trace = air.generate_random_trace_rows(10, 0);
    engine.verify(prover.verifying_key(), &prover.prove(&trace, &[])?)?;
    println!("OpenVM's verifier accepts 10 permutations");

    trace.row_mut(48).swap(0, 1);
    if let Err(error) = prover.prove(&trace, &[]) {
        println!("with two cells swapped, {error}");
    }
    Ok(())
}
