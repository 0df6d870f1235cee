//! With grinding off, OpenVM's CPU prover fixes every byte of a proof.

use openvm_stark_backend::{
    StarkEngine, StarkProtocolConfig, SystemParams, WhirRoundConfig,
    codec::Encode,
    keygen::types::MultiStarkProvingKey,
    proof::Proof,
    prover::{
        ColMajorMatrix, CpuColMajorBackend, DeviceDataTransporter, ProvingContext, TraceCommitter,
        stacked_pcs::stacked_commit,
    },
    test_utils::{
        CachedFixture11, FibFixture, InteractionsFixture11, MixtureFixture,
        PreprocessedAndCachedFixture, PreprocessedFibFixture, SelfInteractionFixture, TestFixture,
        test_system_params_small,
    },
};
use openvm_stark_sdk::config::{
    app_params_with_100_bits_security,
    baby_bear_poseidon2::{BabyBearPoseidon2CpuEngine, F},
    internal_params_with_100_bits_security, leaf_params_with_100_bits_security,
};
use warpsum_device::{Compilation, Device, DeviceChoice};
use warpsum_openvm::{Config, WarpsumEngine};

use crate::random_air::RandomAirs;

type CpuEngine = BabyBearPoseidon2CpuEngine;

fn without_grinding(mut params: SystemParams) -> SystemParams {
    let whir = &mut params.whir;
    [params.logup.pow_bits, whir.mu_pow_bits, whir.folding_pow_bits, whir.query_phase_pow_bits] =
        [0; 4];
    params
}

fn app_leaf_and_internal() -> [SystemParams; 3] {
    [
        app_params_with_100_bits_security(21),
        leaf_params_with_100_bits_security(),
        internal_params_with_100_bits_security(),
    ]
    .map(without_grinding)
}

/// The same parameters with a shorter stacked matrix, which makes a proof quick.
fn stacked_to(mut params: SystemParams, log_height: usize) -> SystemParams {
    params.n_stack = log_height - params.l_skip;
    params
}

fn prove<E: StarkEngine<SC = Config>>(
    engine: &E,
    key: &MultiStarkProvingKey<Config>,
    traces: &ProvingContext<CpuColMajorBackend<Config>>,
) -> Proof<Config> {
    let device = engine.device();
    engine
        .prove(&device.transport_pk_to_device(key), device.transport_proving_ctx_to_device(traces))
        .unwrap()
}

fn assert_same_bytes(config: &Config, fixture: &impl TestFixture<Config>, case: &str) {
    assert_engine_gives_same_bytes(&WarpsumEngine::new(config.params().clone()), fixture, case);
}

fn assert_engine_gives_same_bytes(
    engine: &WarpsumEngine,
    fixture: &impl TestFixture<Config>,
    case: &str,
) {
    let cpu = CpuEngine::new(engine.params().clone());
    let ((key, verifying_key), traces) = (fixture.keygen(&cpu), fixture.generate_proving_ctx());
    let (theirs, ours) = (prove(&cpu, &key, &traces), prove(engine, &key, &traces));
    assert!(ours.common_main_commit == theirs.common_main_commit, "{case}: the commitment");
    assert!(ours.gkr_proof == theirs.gkr_proof, "{case}: GKR");
    assert!(ours.batch_constraint_proof == theirs.batch_constraint_proof, "{case}: the zerocheck");
    assert!(ours.stacking_proof == theirs.stacking_proof, "{case}: the stacked reduction");
    assert!(ours.encode_to_vec().unwrap() == theirs.encode_to_vec().unwrap(), "{case}: WHIR");
    cpu.verify(&verifying_key, &ours).unwrap();
}

#[test]
fn openvms_fixtures_give_the_cpu_provers_bytes() {
    for params in app_leaf_and_internal() {
        let config = &Config::default_from_params(stacked_to(params, 12));
        assert_same_bytes(config, &InteractionsFixture11, "interactions");
        assert_same_bytes(config, &CachedFixture11::new(config.clone()), "cached");
        for log_height in [0, 1, 4, 7, 12] {
            let selectors: Vec<bool> = (0..1 << log_height).map(|row| row % 3 != 1).collect();
            let case = &format!("2^{log_height} rows");
            assert_same_bytes(config, &FibFixture::new(0, 1, 1 << log_height), case);
            assert_same_bytes(config, &PreprocessedFibFixture::new(0, 1, selectors.clone()), case);
            assert_same_bytes(
                config,
                &PreprocessedAndCachedFixture::new(selectors, config.clone(), 2),
                case,
            );
            assert_same_bytes(
                config,
                &SelfInteractionFixture::new(vec![3, 11], log_height, 4),
                case,
            );
            assert_same_bytes(config, &MixtureFixture::standard(log_height, config.clone()), case);
        }
    }
}

#[test]
fn random_airs_give_the_cpu_provers_bytes() {
    for (params, first_seed) in app_leaf_and_internal().into_iter().zip([0, 100, 200]) {
        let config = &Config::default_from_params(stacked_to(params, 12));
        for seed in first_seed..first_seed + 20 {
            assert_same_bytes(config, &RandomAirs::new(config, seed, 12), &format!("seed {seed}"));
        }
    }
}

/// An engine that compiles every AIR, and uses the result at every size.
fn generating_engine(params: SystemParams) -> WarpsumEngine {
    let device = Device::open(DeviceChoice::from_env().unwrap()).unwrap();
    device.set_compilation(Compilation::Eager);
    WarpsumEngine::on(&device.stream().unwrap(), params).unwrap()
}

#[test]
fn generated_kernels_give_the_cpu_provers_bytes() {
    for (params, seed) in app_leaf_and_internal().into_iter().zip([11, 102, 203]) {
        let engine = generating_engine(stacked_to(params, 12));
        assert_engine_gives_same_bytes(
            &engine,
            &RandomAirs::new(engine.config(), seed, 12),
            &format!("seed {seed}"),
        );
    }
    // Its many alike interactions become loops.
    let engine = generating_engine(stacked_to(app_leaf_and_internal()[0].clone(), 12));
    assert_engine_gives_same_bytes(&engine, &SelfInteractionFixture::new(vec![40], 12, 4), "loops");
}

#[test]
fn every_skip_and_fold_gives_the_cpu_provers_bytes() {
    for seed in 0..42 {
        let (l_skip, k_whir) = (seed % 7, 1 + seed % 5);
        let mut params = without_grinding(test_system_params_small(l_skip, 8 - l_skip, k_whir));
        (params.max_constraint_degree, params.log_blowup) = (1 + seed % 6, 1 + seed % 2);
        params.whir.rounds.fill(WhirRoundConfig { num_queries: 5 });
        let config = &Config::default_from_params(params);
        assert_same_bytes(
            config,
            &RandomAirs::new(config, seed as u64, 8),
            &format!("seed {seed}"),
        );
    }
}

#[test]
#[ignore = "takes minutes on two cores; ci/heavy and the GPU bundle run it"]
fn the_full_stacked_heights_give_the_cpu_provers_bytes() {
    for (params, seed) in app_leaf_and_internal().into_iter().zip([1, 2, 3]) {
        let config = &Config::default_from_params(params);
        assert_same_bytes(config, &SelfInteractionFixture::new(vec![5, 9], 17, 4), "interactions");
        assert_same_bytes(config, &RandomAirs::new(config, seed, 16), &format!("seed {seed}"));
    }
}

#[test]
fn with_grinding_on_equal_traces_give_equal_proofs() {
    let mut params = stacked_to(app_params_with_100_bits_security(21), 12);
    (params.logup.pow_bits, params.whir.query_phase_pow_bits) = (12, 12);
    let engine = WarpsumEngine::new(params);
    let fixture = RandomAirs::new(engine.config(), 7, 10);
    let (key, verifying_key) = fixture.keygen(&engine);
    let proof = fixture.prove(&engine, &key);
    assert!(proof == fixture.prove(&engine, &key));
    CpuEngine::new(engine.params().clone()).verify(&verifying_key, &proof).unwrap();
}

#[test]
fn a_commitment_with_no_skip_equals_openvms_and_survives_transport() {
    let engine = WarpsumEngine::new(test_system_params_small(0, 9, 3));
    let matrix = |(log_height, width): (u32, u32)| {
        ColMajorMatrix::new(
            (0..width << log_height).map(|i| F::new(i * i + width)).collect(),
            width as usize,
        )
    };
    let matrices = [(9, 2), (7, 5), (1, 3), (0, 1)].map(matrix);
    let (root, host) =
        stacked_commit(engine.config().hasher(), 0, 9, 1, 3, &matrices.each_ref()).unwrap();
    let uploaded =
        matrices.each_ref().map(|matrix| engine.device().transport_matrix_to_device(matrix));
    assert_eq!(engine.device().commit(&uploaded.each_ref()).unwrap().0, root);
    assert_eq!(engine.device().transport_pcs_data_to_device(&host).root(), Ok(root));
    assert_eq!(
        engine.device().transport_matrix_from_device_to_host(&uploaded[1]).values,
        matrices[1].values
    );
}

/// `ci/gpu` runs this under compute-sanitizer.
#[test]
fn small_proofs_that_launch_every_kernel_verify() {
    for (l_skip, log_height) in [(4, 14), (2, 10), (0, 6), (1, 6), (3, 6), (5, 6), (6, 6)] {
        let engine = WarpsumEngine::new(test_system_params_small(l_skip, log_height - l_skip, 3));
        let (key, proof) =
            RandomAirs::new(engine.config(), 1, log_height.min(11)).keygen_and_prove(&engine);
        engine.verify(&key, &proof).unwrap();
    }
    let engine = generating_engine(test_system_params_small(2, 8, 3));
    let (key, proof) = SelfInteractionFixture::new(vec![12], 9, 4).keygen_and_prove(&engine);
    engine.verify(&key, &proof).unwrap();
}
