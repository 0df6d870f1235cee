//! A false or malformed statement is an error that says what is wrong.

use openvm_stark_backend::{
    StarkEngine,
    p3_field::PrimeCharacteristicRing,
    p3_matrix::dense::RowMajorMatrix,
    prover::{
        ColMajorMatrix, CpuColMajorBackend, DeviceDataTransporter, MatrixDimensions, ProvingContext,
    },
    test_utils::{
        CachedFixture11, FibFixture, InteractionsFixture11, TestFixture, default_test_params_small,
        test_system_params_small,
    },
};
use openvm_stark_sdk::config::baby_bear_poseidon2::F;
use warpsum_openvm::{Config, Error, WarpsumEngine};
use warpsum_zerocheck::Error as Constraints;

use crate::random_air::RandomAirs;

type HostTraces = ProvingContext<CpuColMajorBackend<Config>>;
type Spoil = fn(&mut HostTraces);

fn engine() -> WarpsumEngine {
    WarpsumEngine::new(default_test_params_small())
}

fn error_after(
    engine: &WarpsumEngine,
    fixture: &impl TestFixture<Config>,
    spoil: impl FnOnce(&mut HostTraces),
) -> Error {
    let (key, mut traces) = (fixture.keygen(engine).0, fixture.generate_proving_ctx());
    spoil(&mut traces);
    let device = engine.device();
    let proof = engine.prove(
        &device.transport_pk_to_device(&key),
        device.transport_proving_ctx_to_device(&traces),
    );
    proof.map(drop).unwrap_err()
}

fn zeros(height: usize, width: usize) -> ColMajorMatrix<F> {
    ColMajorMatrix::new(F::zero_vec(height * width), width)
}

#[test]
fn one_wrong_cell_in_any_air_is_found() {
    for seed in 0..24 {
        let engine = WarpsumEngine::new(test_system_params_small(seed % 4, 8, 3));
        let fixture = RandomAirs::new(engine.config(), seed as u64, 8);
        for (air, column) in fixture.defined_columns() {
            let error = error_after(&engine, &fixture, |traces| {
                let trace = &mut traces.per_trace[air].1.common_main;
                let cell = column * trace.height() + (seed * 37) % trace.height();
                trace.values[cell] += F::ONE;
            });
            assert!(
                matches!(error, Error::Constraints(Constraints::Unsatisfied { .. })),
                "seed {seed}: {error}"
            );
        }
    }
}

#[test]
fn a_wrong_public_value_names_the_air() {
    let error = error_after(&engine(), &FibFixture::new(0, 1, 64), |t| {
        t.per_trace[0].1.public_values[2] += F::ONE
    });
    assert_eq!(error.to_string(), "the trace of FibonacciAir breaks a constraint");
}

#[test]
fn a_message_that_nobody_receives_is_an_unbalanced_bus() {
    let error = error_after(&engine(), &InteractionsFixture11, |t| {
        t.per_trace[0].1.common_main.values[1] += F::ONE
    });
    assert_eq!(error, Error::Constraints(Constraints::UnbalancedBus));
}

#[test]
fn each_wrong_shape_is_named() {
    let cases: [(&str, Spoil); 7] = [
        ("has widths [3] where the AIR has [2]", |t| t.per_trace[0].1.common_main = zeros(8, 3)),
        ("has 2048 rows, which is no power of two up to 2^10", |t| {
            t.per_trace[0].1.common_main = zeros(2048, 2)
        }),
        ("has 2 public values where the AIR has 3", |t| t.per_trace[0].1.public_values.truncate(2)),
        ("a trace for AIR 5, and the key has 2", |t| t.per_trace[0].0 = 5),
        ("two traces for FibonacciAir", |t| t.per_trace[0].0 = 1),
        ("nothing to commit to", |t| t.per_trace.clear()),
        ("has widths [1] where", |t| t.per_trace[1].1.common_main = zeros(1, 1)),
    ];
    for (expected, spoil) in cases {
        let error =
            error_after(&engine(), &FibFixture::new_with_num_airs(0, 1, 8, 2), spoil).to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_cached_trace_must_be_present_as_tall_as_the_rest_and_as_committed() {
    let cases: [(&str, Spoil); 2] = [
        ("has widths [1] where the AIR has [1, 1]", |t| t.per_trace[0].1.cached_mains.clear()),
        ("has parts of different heights", |t| t.per_trace[0].1.common_main = zeros(2, 1)),
    ];
    let engine = engine();
    for (expected, spoil) in cases {
        let error =
            error_after(&engine, &CachedFixture11::new(engine.config().clone()), spoil).to_string();
        assert!(error.contains(expected), "{error}");
    }
    let elsewhere =
        CachedFixture11::new(Config::default_from_params(test_system_params_small(2, 7, 3)));
    assert!(
        error_after(&engine, &elsewhere, |_| ())
            .to_string()
            .contains("committed under other parameters")
    );
}

#[test]
fn a_height_that_is_no_power_of_two_is_refused() {
    let (engine, fixture) = (engine(), FibFixture::new(0, 1, 8));
    let key = engine.device().transport_pk_to_device(&fixture.keygen(&engine).0);
    for height in [0, 6] {
        let mut traces =
            engine.device().transport_proving_ctx_to_device(&fixture.generate_proving_ctx());
        let rows = RowMajorMatrix::new(F::zero_vec(2 * height), 2);
        traces.per_trace[0].1.common_main = engine.device().upload_rows(&rows).unwrap();
        assert!(matches!(engine.prove(&key, traces), Err(Error::Traces(_))));
    }
}

#[test]
fn parameters_past_a_limit_are_an_error_of_the_proof() {
    let error = error_after(
        &WarpsumEngine::new(test_system_params_small(7, 3, 2)),
        &FibFixture::new(0, 1, 8),
        |_| (),
    );
    assert_eq!(error.to_string(), "l_skip is 7; the limit is 6");
}
