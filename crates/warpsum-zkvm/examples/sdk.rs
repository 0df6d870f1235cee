//! An application on `openvm-sdk` that has switched to Warpsum: `sdk [GUEST.elf]`.

use std::{env, error::Error, fs};

use openvm_sdk::{DefaultStarkEngine, StdIn, prover::verify_app_proof};
use openvm_stark_sdk::config::app_params_with_100_bits_security;
// The one change: this was `use openvm_sdk::Sdk`.
use warpsum_zkvm::WarpsumSdk as Sdk;

fn main() -> Result<(), Box<dyn Error>> {
    let built_in = || Ok(include_bytes!("../guests/pi.elf").to_vec());
    let elf = env::args_os().nth(1).map_or_else(built_in, fs::read)?;

    let sdk = Sdk::standard(app_params_with_100_bits_security(21), Default::default());
    let mut prover = sdk.app_prover(elf)?;
    let proof = prover.prove(StdIn::default())?;

    let program = verify_app_proof::<DefaultStarkEngine>(&sdk.app_vk(), &proof)?;
    assert_eq!(program, prover.app_exe_commit());
    println!("OpenVM verified all {} segments", proof.per_segment.len());
    Ok(())
}
