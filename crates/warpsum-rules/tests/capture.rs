//! Captured AIRs, against Plonky3's own constraint checker.

use std::borrow::Cow;

use p3_air::{
    Air, AirBuilder, BaseAir, BoundaryEnd, BoundaryPublic, DebugConstraintBuilder,
    ExtensionBuilder, SymbolicAirBuilder, WindowAccess, check_all_constraints,
};
use p3_baby_bear::BabyBear as F;
use p3_field::PrimeCharacteristicRing;
use p3_keccak_air::KeccakAir;
use p3_matrix::{Matrix, dense::RowMajorMatrix};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use warpsum_rules::{Cost, Dag, Error, Program, fixed_part};

/// A counter that steps by a preprocessed column times a periodic one, between two public values.
struct Counter;

impl BaseAir<F> for Counter {
    fn width(&self) -> usize {
        1
    }

    fn preprocessed_width(&self) -> usize {
        1
    }

    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        Some(RowMajorMatrix::new_col(F::new_array([1, 2, 3, 4]).into()))
    }

    fn num_periodic_columns(&self) -> usize {
        1
    }

    fn periodic_columns(&self) -> Cow<'_, [Vec<F>]> {
        vec![F::new_array([10, 100]).into()].into()
    }

    fn num_public_values(&self) -> usize {
        2
    }

    fn public_boundary_io(&self) -> &[BoundaryPublic] {
        const { &[BoundaryPublic::new(0, BoundaryEnd::Last, 1)] }
    }
}

impl<AB: AirBuilder<F = F>> Air<AB> for Counter {
    fn eval(&self, builder: &mut AB) {
        let (main, start) = (builder.main(), builder.public_values()[0]);
        let step = builder.preprocessed().next_slice()[0] * builder.periodic_values()[0].into();
        builder.when_first_row().assert_eq(main.current_slice()[0], start);
        builder.when_transition().assert_eq(main.next_slice()[0], step + main.current_slice()[0]);
    }
}

fn checked<A>(air: &A, main: &RowMajorMatrix<F>, public_values: &[F]) -> Result<(), Error>
where
    A: Air<SymbolicAirBuilder<F>>,
{
    let fixed = fixed_part(air, main.height())?;
    let parts = Vec::from_iter([main].into_iter().chain(&fixed).map(RowMajorMatrix::as_view));
    Dag::capture(air)?.check(&parts, public_values)
}

/// Changes one cell at a time.
fn assert_finds_what_plonky3_finds<A>(air: &A, honest: &RowMajorMatrix<F>, public_values: &[F])
where
    A: Air<SymbolicAirBuilder<F>> + for<'a> Air<DebugConstraintBuilder<'a, F>>,
{
    assert_eq!(checked(air, honest, public_values), Ok(()));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..12 {
        let mut main = honest.clone();
        main.values[random.random_range(0..honest.values.len())] += F::TWO;
        let report = check_all_constraints(air, &main, public_values, None);
        let first = &report.failures[0];
        let expected = Error::Broken { row: first.row, constraint: first.constraint };
        assert_eq!(checked(air, &main, public_values), Err(expected));
    }
}

fn counts() -> RowMajorMatrix<F> {
    RowMajorMatrix::new_col(F::new_array([5, 25, 325, 365]).into())
}

#[test]
fn the_first_broken_row_and_constraint_are_plonky3s() {
    assert_finds_what_plonky3_finds(
        &KeccakAir {},
        &KeccakAir {}.generate_random_trace_rows(1, 0),
        &[],
    );
    assert_finds_what_plonky3_finds(&Counter, &counts(), &F::new_array([5, 365]));
}

#[test]
fn a_public_boundary_cell_is_a_constraint() {
    let outcome = checked(&Counter, &counts(), &F::new_array([5, 366]));
    assert_eq!(outcome, Err(Error::Broken { row: 3, constraint: 2 }));
}

#[test]
fn a_trace_of_another_shape_is_an_error() {
    let problem = |main, values| checked(&Counter, &main, values).unwrap_err().to_string();
    assert!(problem(counts(), &[]).contains("0 public values"));
    assert!(problem(RowMajorMatrix::new(vec![F::ZERO; 8], 2), &[F::ZERO; 2]).contains("[4, 2]"));
    assert!(
        problem(RowMajorMatrix::new_col(vec![F::ZERO; 8]), &[F::ZERO; 2]).contains("has 8 rows")
    );
}

/// Two columns, under whatever the function asserts.
struct Written(fn(&mut SymbolicAirBuilder<F>));

impl BaseAir<F> for Written {
    fn width(&self) -> usize {
        2
    }
}

impl Air<SymbolicAirBuilder<F>> for Written {
    fn eval(&self, builder: &mut SymbolicAirBuilder<F>) {
        self.0(builder);
    }
}

#[test]
fn deep_and_shared_expressions_take_one_node_for_each_operation() -> Result<(), Error> {
    let deep = Written(|builder| {
        let cell = builder.main().current_slice()[0];
        // Written out, this would have 2^100000 leaves.
        builder.assert_zero((0..100_000).fold(cell + cell, |sum, _| sum.clone() + sum));
    });
    assert_eq!(Dag::capture(&deep)?.nodes.len(), 100_002);
    Ok(())
}

#[test]
fn a_constraint_over_the_extension_is_refused_and_not_dropped() {
    let air =
        Written(|builder| builder.assert_zero_ext(builder.main().current_slice()[0] + F::ONE));
    assert!(matches!(Dag::capture(&air), Err(Error::Unsupported(_))));
}

#[test]
fn a_listing_shows_each_rule_and_the_cost() -> Result<(), Error> {
    let air = Written(|builder| {
        let (main, next) = (builder.main().current_slice()[0], builder.main().next_slice()[1]);
        builder.assert_eq(main * main * F::new(3), next);
    });
    let program = Program::compile(&Dag::capture(&air)?)?;
    assert_eq!(
        program.sums().cost(),
        Cost { products: 1, scalings: 1, additions: 1, loads: 3, outputs: 1 }
    );
    let rules =
        ["    r = part0[0] * part0[0]", "    r = r * 3", "    r = r - part0[1]'  -> term 0"];
    assert_eq!(Vec::from_iter(program.to_string().lines().skip(3)), rules);
    Ok(())
}
