//! Single AIRs: Plonky3's hashes, and OpenVM's Fibonacci for latency.

use std::{array, sync::Arc};

use openvm_stark_backend::{
    AirRef, PartitionedBaseAir, StarkEngine,
    p3_air::{Air, AirBuilder, BaseAir, BaseAirWithPublicValues},
    p3_matrix::dense::RowMajorMatrix,
    test_utils::dummy_airs::fib_air::{air::FibonacciAir, trace::generate_trace_rows},
};
use openvm_stark_sdk::{
    config::{
        app_params_with_100_bits_security,
        baby_bear_poseidon2::{BabyBearPoseidon2RefEngine, F},
    },
    p3_baby_bear::GenericPoseidon2LinearLayersBabyBear,
};
use p3_blake3_air::Blake3Air;
use p3_keccak_air_openvm::{KeccakAir, NUM_ROUNDS};
use p3_poseidon2_air::{Poseidon2Air, RoundConstants};
use warpsum_openvm::Config;

use crate::{
    Case,
    job::{Job, Traces},
    kernels::noise,
};

/// One of Plonky3's AIRs, with the traits that OpenVM adds.
struct Plonky3<A>(A);

impl<A: BaseAir<F>> BaseAir<F> for Plonky3<A> {
    fn width(&self) -> usize {
        self.0.width()
    }
}

impl<A: BaseAir<F>> BaseAirWithPublicValues<F> for Plonky3<A> {}
impl<A: BaseAir<F>> PartitionedBaseAir<F> for Plonky3<A> {}

impl<AB: AirBuilder<F = F>, A: Air<AB>> Air<AB> for Plonky3<A> {
    fn eval(&self, builder: &mut AB) {
        self.0.eval(builder);
    }
}

/// An AIR, its trace and its public values.
type Statement = (AirRef<Config>, RowMajorMatrix<F>, Vec<F>);

fn keccak(rows: usize) -> Statement {
    (
        Arc::new(Plonky3(KeccakAir {})),
        KeccakAir {}.generate_trace_rows(rows / NUM_ROUNDS, 0),
        Vec::new(),
    )
}

fn blake3(rows: usize) -> Statement {
    (Arc::new(Plonky3(Blake3Air {})), Blake3Air {}.generate_trace_rows(rows, 0), Vec::new())
}

fn poseidon2(rows: usize) -> Statement {
    let constant = |index| F::new(noise(index));
    let full = |first: usize| {
        array::from_fn(|round| array::from_fn(|lane| constant(first + 16 * round + lane)))
    };
    let constants = RoundConstants::new(full(100), array::from_fn(constant), full(200));
    let air =
        Poseidon2Air::<F, GenericPoseidon2LinearLayersBabyBear, 16, 7, 1, 4, 13>::new(constants);
    let trace = air.generate_trace_rows(rows, 0);
    (Arc::new(Plonky3(air)), trace, Vec::new())
}

fn fibonacci(rows: usize) -> Statement {
    let trace: RowMajorMatrix<F> = generate_trace_rows(0, 1, rows);
    let public_values = vec![trace.values[0], trace.values[1], trace.values[2 * rows - 1]];
    (Arc::new(FibonacciAir), trace, public_values)
}

pub(crate) fn cases() -> Vec<Case<'static>> {
    // With the peer's milliseconds on an H100, for when it does not run.
    let case = |name, statement: fn(usize) -> Statement, log_rows: usize, log_height, recorded| {
        Case::new(name, move |stream, options| {
            let (air, rows, public_values) = statement(1 << log_rows);
            let engine: BabyBearPoseidon2RefEngine =
                StarkEngine::new(app_params_with_100_bits_security(log_height));
            let job = Job::new(engine.keygen(&[air]).0, Traces::Air { rows, public_values });
            Job { recorded, ..job }.measure(stream, options)
        })
    };
    vec![
        case("latency/fibonacci-10-at-15", fibonacci, 10, 15, Some(6.0)),
        case("latency/fibonacci-10-at-21", fibonacci, 10, 21, Some(15.7)),
        case("air/poseidon2-20", poseidon2, 20, 21, None),
        case("air/blake3-15", blake3, 15, 21, None),
        case("air/keccak-15", keccak, 15, 21, Some(85.0)),
        case("air/keccak-18", keccak, 18, 21, Some(356.0)),
        case("air/keccak-19", keccak, 19, 21, Some(694.0)),
        case("air/keccak-20", keccak, 20, 21, None),
    ]
}
