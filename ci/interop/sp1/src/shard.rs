//! Real chips with random traces, as SP1's own benchmark has them, and the challenges of a zerocheck.

use rand::{Rng, SeedableRng, rngs::StdRng};
use slop_air::BaseAir;
use slop_algebra::AbstractField;
use slop_challenger::IopCtx;
use slop_multilinear::Point;
use slop_sumcheck::PartialSumcheckProof;
use sp1_core_machine::riscv::RiscvAir;
use sp1_hypercube::{PROOF_MAX_NUM_PVS, air::MachineAir};
use sp1_primitives::{SP1ExtensionField as EF, SP1Field as F, SP1GlobalContext};

pub type Chip = sp1_hypercube::Chip<F, RiscvAir<F>>;
pub type Challenger = <SP1GlobalContext as IopCtx>::Challenger;

/// The chips of a shard with no precompile, in the order of its proof.
pub fn core_chips() -> Vec<Chip> {
    RiscvAir::machine().shape().chip_clusters[0].iter().cloned().collect()
}

pub fn challenger() -> Challenger {
    SP1GlobalContext::default_challenger()
}

pub struct Table {
    pub chip: Chip,
    pub height: usize,
    /// The main and the preprocessed trace, row after row.
    pub parts: [Vec<F>; 2],
}

impl Table {
    pub fn widths(&self) -> [usize; 2] {
        [self.chip.width(), self.chip.preprocessed_width()]
    }
}

pub struct Shard {
    pub tables: Vec<Table>,
    pub public_values: Vec<F>,
    /// The challenges that batch constraints and columns.
    pub alpha: EF,
    pub gamma: EF,
    /// The point that GKR ended in.
    pub zeta: Point<EF>,
}

impl Shard {
    pub fn random(chips: impl IntoIterator<Item = (Chip, usize)>, variables: u32) -> Self {
        let mut rng = StdRng::seed_from_u64(variables.into());
        let mut elements = |len| Vec::from_iter((0..len).map(|_| F::from_wrapped_u32(rng.r#gen())));
        let table = |(chip, height): (Chip, usize)| {
            let parts =
                [chip.width(), chip.preprocessed_width()].map(|width| elements(height * width));
            Table { chip, height, parts }
        };
        Self {
            tables: chips.into_iter().map(table).collect(),
            public_values: elements(PROOF_MAX_NUM_PVS),
            alpha: rng.r#gen(),
            gamma: rng.r#gen(),
            zeta: Point::rand(&mut rng, variables),
        }
    }
}

/// A zerocheck's result, in a form that can be compared.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub claim: EF,
    pub polynomials: Vec<Vec<EF>>,
    pub value: EF,
    /// For each chip, its preprocessed and then its main columns.
    pub openings: Vec<Vec<EF>>,
}

impl Outcome {
    pub fn new(proof: PartialSumcheckProof<EF>, openings: Vec<Vec<EF>>) -> Self {
        let polynomials =
            proof.univariate_polys.into_iter().map(|polynomial| polynomial.coefficients).collect();
        Self { claim: proof.claimed_sum, polynomials, value: proof.point_and_eval.1, openings }
    }
}
