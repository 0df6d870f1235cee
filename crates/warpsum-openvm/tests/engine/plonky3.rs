//! AIRs of Plonky3 0.8, proved whole.

use std::borrow::Cow;

use openvm_stark_backend::{StarkEngine, test_utils::test_system_params_small};
use p3_air::{Air, AirBuilder, BaseAir, BoundaryEnd, BoundaryPublic, WindowAccess};
use p3_baby_bear::BabyBear as F;
use p3_field::PrimeCharacteristicRing;
use p3_matrix::dense::RowMajorMatrix;
use warpsum_openvm::{Error, Plonky3Prover, WarpsumEngine};

/// Each row is the one before to this power, plus a periodic constant. The last is public.
struct Powers(u64);

const ROWS: usize = 16;
const CONSTANTS: [F; 4] = F::new_array([3, 1, 4, 1]);

impl BaseAir<F> for Powers {
    fn width(&self) -> usize {
        1
    }

    fn num_periodic_columns(&self) -> usize {
        1
    }

    fn periodic_columns(&self) -> Cow<'_, [Vec<F>]> {
        vec![CONSTANTS.into()].into()
    }

    fn num_public_values(&self) -> usize {
        1
    }

    fn public_boundary_io(&self) -> &[BoundaryPublic] {
        const { &[BoundaryPublic::new(0, BoundaryEnd::Last, 0)] }
    }
}

impl<AB: AirBuilder<F = F>> Air<AB> for Powers {
    fn eval(&self, builder: &mut AB) {
        let (main, constant) = (builder.main(), builder.periodic_values()[0].into());
        let power = main.current_slice()[0].into().exp_u64(self.0);
        builder.when_transition().assert_eq(main.next_slice()[0], power + constant);
    }
}

#[test]
fn openvm_verifies_a_good_trace_and_a_bad_one_is_named_by_row() -> Result<(), Error> {
    let engine = WarpsumEngine::new(test_system_params_small(2, 8, 3));
    let prover = Plonky3Prover::new(&engine, &Powers(2), ROWS)?;
    let mut trace = RowMajorMatrix::new_col(vec![F::TWO; ROWS]);
    (1..ROWS).for_each(|row| {
        trace.values[row] = trace.values[row - 1].square() + CONSTANTS[(row - 1) % 4]
    });
    let last = trace.values[ROWS - 1];

    let mut proof = prover.prove(&trace, &[last])?;
    engine.verify(prover.verifying_key(), &proof).unwrap();
    proof.public_values[0][0] = Default::default();
    assert!(engine.verify(prover.verifying_key(), &proof).is_err());

    let problem = |trace, value| prover.prove(trace, &[value]).unwrap_err().to_string();
    assert_eq!(problem(&trace, F::ZERO), "row 15 breaks constraint 1");
    let (mut changed, short) = (trace.clone(), RowMajorMatrix::new_col(vec![F::ZERO; 8]));
    changed.values[9] = F::ZERO;
    assert_eq!(problem(&changed, last), "row 8 breaks constraint 0");
    assert_eq!(problem(&short, last), "the trace has 8 rows, and the keys are for 16");
    Ok(())
}

#[test]
fn a_degree_or_a_height_that_the_parameters_do_not_allow_is_an_error() {
    let engine = WarpsumEngine::new(test_system_params_small(2, 8, 3));
    let problem = |power, height| {
        Plonky3Prover::new(&engine, &Powers(power), height).err().unwrap().to_string()
    };
    assert!(problem(9, ROWS).contains("degree 10; raise max_constraint_degree"));
    assert!(problem(2, 12).contains("12 rows are no power of two"));
    assert!(problem(2, 1 << 11).contains("the stacked height, 1024"));
    assert!(problem(2, 2).contains("a period of 4"));
}
