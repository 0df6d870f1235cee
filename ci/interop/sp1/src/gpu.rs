//! A shard's zerocheck on `sp1-gpu-zerocheck`.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use slop_algebra::AbstractField;
use slop_alloc::Buffer;
use slop_multilinear::MleEval;
use slop_tensor::Tensor;
use sp1_gpu_air::ir::ChunkBudget;
use sp1_gpu_utils::{AbstractChipLayoutWithHeights, JaggedTraceMle};
use sp1_gpu_zerocheck::prover::{upload_machine_bytecode, zerocheck};
use sp1_hypercube::{ChipEvaluation, LogUpEvaluations, air::MachineAir};
use sp1_primitives::{SP1ExtensionField as EF, SP1Field as F};

use crate::shard::{Shard, Table, challenger};

/// SP1's own for a core shard.
const LOG_STACKING_HEIGHT: u32 = 21;

/// Every preprocessed column and then every main one, each kind padded to whole stacked columns.
fn dense(shard: &Shard) -> Vec<F> {
    let mut cells = Vec::new();
    for part in [1, 0] {
        for table in &shard.tables {
            let width = table.widths()[part];
            (0..width)
                .for_each(|column| cells.extend(table.parts[part][column..].iter().step_by(width)));
        }
        cells.resize(cells.len().next_multiple_of(1 << LOG_STACKING_HEIGHT), F::zero());
    }
    cells
}

/// The time of each of `runs` proofs, with the traces and the chips' bytecode already on the GPU.
pub fn time(shard: &Shard, columns: &[[Vec<EF>; 2]], runs: usize) -> Result<Vec<Duration>> {
    let name = |table: &Table| table.chip.name().to_owned();
    let entry = |table: &Table| (name(table), table.widths()[1], table.widths()[0], table.height);
    let layout = AbstractChipLayoutWithHeights::new(shard.tables.iter().map(entry).collect());
    let traces =
        JaggedTraceMle::from_chip_layout(Buffer::from(dense(shard)), &layout, LOG_STACKING_HEIGHT);

    let values = |values: &Vec<EF>| MleEval::new(Tensor::from(values.clone()));
    let opening = |[main, preprocessed]: &[Vec<EF>; 2]| ChipEvaluation {
        main_trace_evaluations: values(main),
        preprocessed_trace_evaluations: (!preprocessed.is_empty()).then(|| values(preprocessed)),
    };
    let chip_openings = shard.tables.iter().map(name).zip(columns.iter().map(opening)).collect();
    let claims = LogUpEvaluations { point: shard.zeta.clone(), chip_openings };
    let chips = BTreeSet::from_iter(shard.tables.iter().map(|table| table.chip.clone()));

    let times = sp1_gpu_cudart::run_sync_in_place(|scope| {
        let bytecode =
            Arc::new(upload_machine_bytecode(&chips, ChunkBudget::recommended(), &scope));
        let (traces, variables) = (traces.into_device(&scope), shard.zeta.dimension() as u32);
        let run = |_| {
            let (public_values, mut challenger) = (shard.public_values.clone(), challenger());
            scope.synchronize_blocking()?;
            let start = Instant::now();
            zerocheck(
                &chips,
                &bytecode,
                &traces,
                shard.alpha,
                shard.gamma,
                &claims,
                public_values,
                &mut challenger,
                variables,
            );
            scope.synchronize_blocking().map(|()| start.elapsed())
        };
        (0..runs).map(run).collect::<Result<_, _>>()
    })??;
    Ok(times)
}
