//! Seeded AIRs that use every feature of the protocol, with traces that satisfy them.

use std::sync::Arc;

use openvm_stark_backend::{
    AirRef, PartitionedBaseAir, StarkProtocolConfig,
    air_builders::PartitionedAirBuilder,
    interaction::InteractionBuilder,
    p3_air::{Air, AirBuilderWithPublicValues, BaseAir, BaseAirWithPublicValues, PairBuilder},
    p3_field::{Algebra, PrimeCharacteristicRing},
    p3_matrix::{Matrix, dense::RowMajorMatrix},
    prover::{
        AirProvingContext, ColMajorMatrix, CommittedTraceData, CpuColMajorBackend, ProvingContext,
        stacked_pcs::stacked_commit,
    },
    test_utils::TestFixture,
};
use openvm_stark_sdk::config::baby_bear_poseidon2::F;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use warpsum_openvm::Config;

const COMMON: usize = 0;
const PREPROCESSED: usize = 1;
const PUBLIC_VALUES: usize = 2;

#[derive(Clone, Copy)]
enum Leaf {
    Cell { part: usize, column: usize, next: bool },
    Public(usize),
    First,
    Last,
    Transition,
}

enum Expression {
    Leaf(Leaf),
    Constant(F),
    Neg(Box<Self>),
    Add(Box<[Self; 2]>),
    Sub(Box<[Self; 2]>),
    Mul(Box<[Self; 2]>),
}

impl Expression {
    fn random(rng: &mut Rng, leaves: &[Leaf], degree: usize, depth: usize) -> Self {
        if depth == 0 {
            return match rng.random_range(0..8) {
                0 => Self::Leaf(Leaf::Public(rng.random_range(0..PUBLIC_VALUES))),
                kind if kind == 1 || degree == 0 => Self::Constant(element(rng)),
                _ => Self::Leaf(leaves[rng.random_range(0..leaves.len())]),
            };
        }
        let (kind, left) = (rng.random_range(0..10), rng.random_range(0..=degree));
        let mut child = |degree| Self::random(rng, leaves, degree, depth - 1);
        match kind {
            0 => Self::Neg(Box::new(child(degree))),
            1..4 => Self::Add(Box::new([degree; 2].map(child))),
            4..6 => Self::Sub(Box::new([degree; 2].map(child))),
            _ => Self::Mul(Box::new([left, degree - left].map(child))),
        }
    }

    fn value<V: Algebra<F>>(&self, leaf: &impl Fn(Leaf) -> V) -> V {
        match self {
            Self::Leaf(own) => leaf(*own),
            Self::Constant(constant) => (*constant).into(),
            Self::Neg(inner) => -inner.value(leaf),
            Self::Add(pair) => pair[0].value(leaf) + pair[1].value(leaf),
            Self::Sub(pair) => pair[0].value(leaf) - pair[1].value(leaf),
            Self::Mul(pair) => pair[0].value(leaf) * pair[1].value(leaf),
        }
    }
}

fn element(rng: &mut Rng) -> F {
    [F::ZERO, F::NEG_ONE].get(rng.random_range(0..8)).copied().unwrap_or(F::from_u64(rng.random()))
}

/// The common part has free columns, then one column equal to each definition. Each message is sent
/// by a row and received by it again or, if the AIR rotates, by the row before.
pub struct RandomAir {
    /// The free columns: common, preprocessed (perhaps none), then the cached parts.
    parts: Vec<RowMajorMatrix<F>>,
    definitions: Vec<Expression>,
    /// A count, then the fields.
    messages: Vec<Vec<Expression>>,
    rotates: bool,
    public_values: [F; PUBLIC_VALUES],
}

impl RandomAir {
    fn new(rng: &mut Rng, log_height: usize, degree: usize, with_buses: bool) -> Self {
        let mut widths = vec![rng.random_range(1..12), rng.random_range(0..4) / 3 * 2];
        widths.extend((0..rng.random_range(0..8usize).saturating_sub(5)).map(|part| part + 1));
        let matrix = |&width: &usize| {
            RowMajorMatrix::new((0..width << log_height).map(|_| element(rng)).collect(), width)
        };
        let parts: Vec<_> = widths.iter().map(matrix).collect();

        let cells = |next| {
            let of_part = move |(part, &width)| {
                (0..width).map(move |column| Leaf::Cell { part, column, next })
            };
            widths.iter().enumerate().flat_map(of_part).collect::<Vec<_>>()
        };
        let rotates = rng.random();
        let leaves =
            [cells(false), cells(rotates), vec![Leaf::First, Leaf::Last, Leaf::Transition]]
                .concat();
        let expression = |rng: &mut Rng, leaves: &[Leaf], deepest: usize| {
            let (degree, depth) = (rng.random_range(1..=degree), rng.random_range(0..=deepest));
            Expression::random(rng, leaves, degree, depth)
        };
        let message_count = if with_buses { rng.random_range(0..7) } else { 0 };
        let definition_count = rng.random_range(usize::from(message_count == 0)..12);
        let definitions = (0..definition_count).map(|_| expression(rng, &leaves, 7)).collect();
        let message =
            |_| (0..rng.random_range(2..8)).map(|_| expression(rng, &cells(false), 3)).collect();
        let messages = (0..message_count).map(message).collect();
        Self { parts, definitions, messages, rotates, public_values: [element(rng), element(rng)] }
    }

    fn common_trace(&self) -> RowMajorMatrix<F> {
        let (free, height) = (&self.parts[COMMON], self.parts[COMMON].height());
        let mut values = Vec::new();
        for (row, cells) in free.row_slices().enumerate() {
            let leaf = |leaf| match leaf {
                Leaf::Cell { part, column, next } => {
                    self.parts[part].get((row + usize::from(next)) % height, column).unwrap()
                }
                Leaf::Public(index) => self.public_values[index],
                Leaf::First => F::from_bool(row == 0),
                Leaf::Last => F::from_bool(row + 1 == height),
                Leaf::Transition => F::from_bool(row + 1 != height),
            };
            values.extend(cells);
            values.extend(self.definitions.iter().map(|definition| definition.value(&leaf)));
        }
        RowMajorMatrix::new(values, self.common_main_width())
    }
}

impl BaseAir<F> for RandomAir {
    fn width(&self) -> usize {
        self.common_main_width() + self.cached_main_widths().iter().sum::<usize>()
    }

    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        Some(self.parts[PREPROCESSED].clone()).filter(|part| part.width > 0)
    }
}

impl BaseAirWithPublicValues<F> for RandomAir {
    fn num_public_values(&self) -> usize {
        PUBLIC_VALUES
    }
}

impl PartitionedBaseAir<F> for RandomAir {
    fn cached_main_widths(&self) -> Vec<usize> {
        self.parts[PREPROCESSED + 1..].iter().map(|part| part.width).collect()
    }

    fn common_main_width(&self) -> usize {
        self.parts[COMMON].width + self.definitions.len()
    }
}

impl<AB> Air<AB> for RandomAir
where
    AB: PartitionedAirBuilder<F = F>
        + PairBuilder
        + InteractionBuilder
        + AirBuilderWithPublicValues,
{
    fn eval(&self, builder: &mut AB) {
        let leaf = |builder: &AB, leaf, one_row_on: bool| match leaf {
            Leaf::Cell { part, column, next } => {
                let row = usize::from(next || one_row_on);
                let cell = match part {
                    COMMON => builder.common_main().get(row, column),
                    PREPROCESSED => builder.preprocessed().get(row, column),
                    _ => builder.cached_mains()[part - 2].get(row, column),
                };
                cell.unwrap().into()
            }
            Leaf::Public(index) => builder.public_values()[index].into(),
            Leaf::First => builder.is_first_row(),
            Leaf::Last => builder.is_last_row(),
            Leaf::Transition => builder.is_transition(),
        };
        for (column, definition) in (self.parts[COMMON].width..).zip(&self.definitions) {
            let defined = leaf(builder, Leaf::Cell { part: COMMON, column, next: false }, false);
            builder
                .assert_eq(defined, definition.value::<AB::Expr>(&|own| leaf(builder, own, false)));
        }
        for (bus, message) in (0..).zip(&self.messages) {
            for (sign, one_row_on) in [(F::ONE, false), (F::NEG_ONE, self.rotates)] {
                let value = |field: &Expression| {
                    field.value::<AB::Expr>(&|own| leaf(builder, own, one_row_on))
                };
                let (count, fields) =
                    (value(&message[0]) * sign, Vec::from_iter(message[1..].iter().map(value)));
                builder.push_interaction(bus % 3, fields, count, 0);
            }
        }
    }
}

pub struct RandomAirs {
    config: Config,
    airs: Vec<Arc<RandomAir>>,
}

impl RandomAirs {
    /// Up to seven AIRs of up to 2^`tallest` rows. Some seeds have no interactions at all.
    pub fn new(config: &Config, seed: u64, tallest: usize) -> Self {
        let rng = &mut Rng::seed_from_u64(seed);
        let air = |rng: &mut Rng| {
            let log_height = rng.random_range(0..=tallest);
            Arc::new(RandomAir::new(
                rng,
                log_height,
                config.params().max_constraint_degree,
                seed % 5 != 4,
            ))
        };
        Self {
            config: config.clone(),
            airs: (0..rng.random_range(1..8)).map(|_| air(rng)).collect(),
        }
    }

    /// The AIR, and the first of its columns that a constraint defines.
    pub fn defined_columns(&self) -> impl Iterator<Item = (usize, usize)> {
        let airs = self.airs.iter().enumerate().filter(|(_, air)| !air.definitions.is_empty());
        airs.map(|(id, air)| (id, air.parts[COMMON].width))
    }

    fn cached(&self, rows: &RowMajorMatrix<F>) -> CommittedTraceData<CpuColMajorBackend<Config>> {
        let (hasher, p, trace) =
            (self.config.hasher(), self.config.params(), ColMajorMatrix::from_row_major(rows));
        let (commitment, data) =
            stacked_commit(hasher, p.l_skip, p.n_stack, p.log_blowup, p.k_whir(), &[&trace])
                .unwrap();
        CommittedTraceData { commitment, trace, data: Arc::new(data) }
    }
}

impl TestFixture<Config> for RandomAirs {
    fn airs(&self) -> Vec<AirRef<Config>> {
        self.airs.iter().map(|air| air.clone() as AirRef<Config>).collect()
    }

    fn generate_proving_ctx(&self) -> ProvingContext<CpuColMajorBackend<Config>> {
        let trace = |air: &Arc<RandomAir>| {
            let cached =
                air.parts[PREPROCESSED + 1..].iter().map(|rows| self.cached(rows)).collect();
            let common = ColMajorMatrix::from_row_major(&air.common_trace());
            AirProvingContext::new(cached, common, air.public_values.to_vec())
        };
        ProvingContext::new(self.airs.iter().map(trace).enumerate().collect())
    }
}
