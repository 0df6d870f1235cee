//! A shard's zerocheck on `sp1-hypercube`'s CPU prover.

use std::sync::Arc;

use slop_air::Air;
use slop_algebra::AbstractField;
use slop_challenger::FieldChallenger;
use slop_matrix::dense::{RowMajorMatrix, RowMajorMatrixView};
use slop_multilinear::{Mle, PaddedMle, VirtualGeq};
use slop_sumcheck::reduce_sumcheck_to_evaluation;
use sp1_core_machine::riscv::RiscvAir;
use sp1_hypercube::{
    ConstraintSumcheckFolder,
    prover::{ZeroCheckPoly, ZerocheckCpuProver},
};
use sp1_primitives::{SP1ExtensionField as EF, SP1Field as F};

use crate::shard::{Challenger, Outcome, Shard, Table};

fn padded(shard: &Shard, table: &Table) -> [Option<PaddedMle<F>>; 2] {
    let variables = shard.zeta.dimension() as u32;
    [0, 1].map(|part| match (table.widths()[part], table.height) {
        (0, _) => None,
        (width, 0) => Some(PaddedMle::zeros(width, variables)),
        (width, _) => {
            let rows = Mle::from(RowMajorMatrix::new(table.parts[part].clone(), width));
            Some(PaddedMle::padded_with_zeros(Arc::new(rows), variables))
        }
    })
}

/// What GKR would leave: each chip's main and preprocessed columns at ζ.
pub fn columns_at_zeta(shard: &Shard) -> Vec<[Vec<EF>; 2]> {
    let at_zeta = |part: Option<PaddedMle<F>>| {
        part.map_or_else(Vec::new, |part| part.eval_at(&shard.zeta).to_vec())
    };
    shard.tables.iter().map(|table| padded(shard, table).map(at_zeta)).collect()
}

fn polynomial(shard: &Shard, table: &Table) -> ZeroCheckPoly<F, F, EF, RiscvAir<F>> {
    let Table { chip, height, .. } = table;
    let mut alphas = Vec::from_iter(shard.alpha.powers().take(chip.num_constraints));
    alphas.reverse();
    let zeros = table.widths().map(|width| vec![F::zero(); width]);
    let mut on_zeros = ConstraintSumcheckFolder {
        main: RowMajorMatrixView::new_row(&zeros[0]),
        preprocessed: RowMajorMatrixView::new_row(&zeros[1]),
        powers_of_alpha: &alphas,
        accumulator: EF::zero(),
        public_values: &shard.public_values,
        constraint_index: 0,
    };
    chip.air.eval(&mut on_zeros);
    let on_zeros = on_zeros.accumulator;

    let gammas = shard.gamma.powers().skip(1).take(table.widths().iter().sum()).collect();
    let public_values = Arc::new(shard.public_values.clone());
    let [main, preprocessed] = padded(shard, table);
    ZeroCheckPoly::new(
        ZerocheckCpuProver::new(
            chip.air.clone(),
            public_values,
            Arc::new(alphas),
            Arc::new(gammas),
        ),
        shard.zeta.clone(),
        preprocessed,
        main.expect("every chip has a main trace"),
        EF::one(),
        EF::from_bool(*height == 0),
        on_zeros,
        VirtualGeq::new(*height as u32, F::one(), F::zero(), shard.zeta.dimension() as u32),
    )
}

pub fn prove(shard: &Shard, columns: &[[Vec<EF>; 2]], challenger: &mut Challenger) -> Outcome {
    let claim = |parts: &[Vec<EF>; 2]| {
        parts
            .concat()
            .into_iter()
            .zip(shard.gamma.powers().skip(1))
            .map(|(x, power)| x * power)
            .sum()
    };
    let polynomials = shard.tables.iter().map(|table| polynomial(shard, table)).collect();
    let lambda = challenger.sample_ext_element();
    let (proof, openings) = reduce_sumcheck_to_evaluation::<F, EF, _>(
        polynomials,
        challenger,
        columns.iter().map(claim).collect(),
        1,
        lambda,
    );
    Outcome::new(proof, openings)
}
