//! Proofs on a device that is short of memory, and many proofs on one device.

use std::thread;

use openvm_stark_backend::{
    StarkEngine, SystemParams,
    keygen::types::MultiStarkVerifyingKey,
    proof::Proof,
    prover::{DeviceDataTransporter, DeviceMultiStarkProvingKey, ProvingContext},
    test_utils::{CachedFixture11, SelfInteractionFixture, TestFixture, test_system_params_small},
};
use openvm_stark_sdk::config::{
    app_params_with_100_bits_security, baby_bear_poseidon2::BabyBearPoseidon2CpuEngine,
};
use warpsum_device::{
    Compilation, Device, DeviceChoice, Error as DeviceError,
    testing::{fail_each_allocation, skipped},
};
use warpsum_openvm::{Config, Error, WarpsumBackend, WarpsumEngine};

use crate::random_air::RandomAirs;

/// A key and its traces, on a stream of their own.
struct Job {
    engine: WarpsumEngine,
    key: DeviceMultiStarkProvingKey<WarpsumBackend>,
    traces: ProvingContext<WarpsumBackend>,
    verifier: (BabyBearPoseidon2CpuEngine, MultiStarkVerifyingKey<Config>),
}

impl Job {
    fn new<T: TestFixture<Config>>(
        device: &Device,
        params: SystemParams,
        fixture: impl FnOnce(&Config) -> T,
    ) -> Self {
        let engine = WarpsumEngine::on(&device.stream().unwrap(), params.clone()).unwrap();
        let (fixture, cpu) = (fixture(engine.config()), BabyBearPoseidon2CpuEngine::new(params));
        let (key, verifying_key) = fixture.keygen(&cpu);
        let traces =
            engine.device().transport_proving_ctx_to_device(&fixture.generate_proving_ctx());
        let key = engine.device().transport_pk_to_device(&key);
        Self { engine, key, traces, verifier: (cpu, verifying_key) }
    }

    fn prove(&self) -> Result<Proof<Config>, Error> {
        self.engine.prove(&self.key, warpsum_openvm::share_traces(&self.traces))
    }

    fn verify(&self, proof: &Proof<Config>) {
        self.verifier.0.verify(&self.verifier.1, proof).unwrap();
    }
}

/// Kernels that arrive in the background would take memory of their own.
fn device() -> Device {
    let device = Device::open(DeviceChoice::from_env().unwrap()).unwrap();
    device.set_compilation(Compilation::Off);
    device
}

fn proves_alike_in_its_least_memory(job: &Job, device: &Device) {
    let roomy = job.prove().unwrap();
    let peak = device.memory_usage().peak;
    // This drops the codewords of the key and the cached traces.
    device.set_budget(0);
    job.prove().unwrap_err();

    let least = job.engine.least_memory(&job.key, &job.traces).unwrap();
    device.set_budget(least - 1);
    assert!(matches!(job.prove(), Err(Error::Device(DeviceError::OutOfMemory { .. }))));
    device.set_budget(least);
    device.reset_peak();
    assert!(job.prove().unwrap() == roomy);
    assert!(device.memory_usage().peak == least && least < peak, "{least} of {peak}");
    job.verify(&roomy);
}

#[test]
fn the_predicted_memory_is_just_enough_and_gives_the_same_proof() {
    let mut params = test_system_params_small(4, 10, 3);
    params.log_blowup = 3;
    // The codeword is the most of the first proofs, and the tree of fractions of the last.
    for seed in 0..3 {
        let device = device();
        let job = Job::new(&device, params.clone(), |config| RandomAirs::new(config, seed, 14));
        proves_alike_in_its_least_memory(&job, &device);
    }
    let (device, fixture) = (device(), SelfInteractionFixture::new(vec![2], 14, 4));
    proves_alike_in_its_least_memory(&Job::new(&device, params, |_| fixture), &device);
}

#[test]
fn every_allocation_may_fail_and_the_next_proof_is_sound() {
    let device = device();
    let job = Job::new(&device, test_system_params_small(2, 8, 3), |config| {
        RandomAirs::new(config, 1, 10)
    });
    let (proof, failures) = fail_each_allocation(&device, || job.prove());
    assert!(failures > 100, "{failures}");
    job.verify(&proof);
    drop(job);
    assert_eq!(device.memory_usage().in_use, 0);
}

#[test]
fn a_failed_upload_is_the_error_of_the_proof_that_needs_it() {
    let (device, params) = (device(), test_system_params_small(2, 8, 3));
    let engine = WarpsumEngine::on(&device.stream().unwrap(), params).unwrap();
    let fixture = CachedFixture11::new(engine.config().clone());
    let (key, traces) = (fixture.keygen(&engine).0, fixture.generate_proving_ctx());
    let upload_and_prove = || {
        let key = engine.device().transport_pk_to_device(&key);
        engine.prove(&key, engine.device().transport_proving_ctx_to_device(&traces))
    };
    assert!(fail_each_allocation(&device, upload_and_prove).1 > 100);
}

#[test]
#[ignore = "reads the memory of the whole GPU; the GPU bundle runs it alone"]
fn alone_two_thousand_proofs_from_four_threads_verify_and_leave_no_memory() {
    const SHAPES_EACH: u64 = 10;
    const TURNS: usize = 50;
    let device = Device::open(DeviceChoice::from_env().unwrap()).unwrap();
    if device.info().gpu.is_none() {
        return skipped("there is no GPU");
    }
    let job = |seed: u64| {
        let mut params = app_params_with_100_bits_security(21);
        params.n_stack = 8 + seed as usize % 8;
        let tallest = params.log_stacked_height().min(16);
        Job::new(&device, params, |config| RandomAirs::new(config, seed, tallest))
    };
    let four = |first| Vec::from_iter((0..SHAPES_EACH).map(|shape| job(first + 4 * shape)));
    let jobs = thread::scope(|scope| {
        [0, 1, 2, 3].map(|first| scope.spawn(move || four(first))).map(|made| made.join().unwrap())
    });
    let prove = |turns: usize| {
        thread::scope(|scope| {
            for own in &jobs {
                let all = own.iter().cycle().take(turns * own.len());
                scope.spawn(move || all.for_each(|job| job.verify(&job.prove().unwrap())));
            }
        });
        warpsum_device::wait_for_compilers();
        device.trim().unwrap();
        (device.memory_usage().in_use, device.free_memory().unwrap().unwrap())
    };
    // The first turn starts the compilers, and the second takes up their kernels.
    let [_, (in_use, free), after] = [1, 1, TURNS].map(prove);
    println!("in use and free: {:?}, then {after:?}", (in_use, free));
    assert!(after.0 == in_use && after.1 + (64 << 20) >= free);
}
