//! Proves the built-in guest, and prints what its verified proof says.

use warpsum_device::Stream;
use warpsum_zkvm::{Guest, Input, Prover, Result, Vm, app_params};

fn main() -> Result<()> {
    let (vm, guest) = (Vm::new(app_params(19)?)?, Guest::builtin()?);
    let prover = Prover::new(&Stream::global()?, &vm, &guest)?;
    let proof = prover.prove(&Input::default())?;
    println!("{}", String::from_utf8_lossy(&prover.verifier().verify(&proof)?));
    Ok(())
}
