//! The engine against OpenVM's own tests, prover and verifier, on the device that `WARPSUM_DEVICE` names.

mod bad_traces;
mod memory;
mod plonky3;
mod random_air;
mod same_bytes;

mod openvm_suite {
    openvm_backend_tests::backend_test_suite!(warpsum_openvm::WarpsumEngine);
}
