//! An AIR, compiled once and kept on the device.

use std::{collections::HashMap, ops::Range, sync::Arc};

use warpsum_device::{Buffer, Stream, ensure_shape, plain};
use warpsum_field::{DeviceField, MAX_LOG_SKIP};
use warpsum_rules::{Column, Dag, Input, Operand, Program};

use crate::{
    Result,
    generated::Generated,
    plan::{Plan, cosets_of},
};

/// The highest degree that a constraint or an interaction may have.
pub(crate) const MAX_DEGREE: usize = 16;

plain! {
    pub(crate) struct Cosets {
        begin: u32,
        end: u32,
    }
}

/// An AIR's rules on a device, ready for any number of proofs.
pub struct Air<F> {
    pub(crate) name: String,
    pub(crate) program: Arc<Program<F>>,
    pub(crate) widths: Vec<usize>,
    pub(crate) public_values: usize,
    pub(crate) log_skip: usize,
    /// The program's inputs, then the columns that only the openings need.
    pub(crate) inputs: Vec<Input>,
    /// For each part, the positions in `inputs` of what it opens.
    pub(crate) opened: Vec<Vec<usize>>,
    pub(crate) rotates: bool,
    pub(crate) fractions: Plan,
    pub(crate) sums: Plan,
    pub(crate) generated: Generated,
    pub(crate) cosets: Buffer<Cosets>,
}

impl<F: DeviceField> Air<F> {
    /// Compiles `dag` for proofs whose first round skips `log_skip` variables. Errors call the AIR
    /// by `name`.
    pub fn new(stream: &Stream, name: &str, dag: &Dag<F>, log_skip: usize) -> Result<Self> {
        ensure_shape!(
            log_skip <= MAX_LOG_SKIP,
            "l_skip is {log_skip}; the limit is {MAX_LOG_SKIP}"
        );
        ensure_shape!(
            dag.challenges == 0,
            "{name} reads challenges, which this protocol never draws"
        );
        let program = Program::compile(dag)?;
        let degree = program.degree();
        ensure_shape!(
            degree <= MAX_DEGREE,
            "{name} has degree {degree}; the limit is {MAX_DEGREE}"
        );

        let rotates = program.inputs().iter().any(|i| matches!(i, Input::Column(c) if c.next));
        let (inputs, opened) = inputs_with_openings(program.inputs(), &dag.widths, rotates);
        Ok(Self {
            name: name.to_owned(),
            widths: dag.widths.clone(),
            public_values: dag.public_values,
            log_skip,
            inputs,
            opened,
            rotates,
            fractions: Plan::interpreted(stream, program.fractions(), &[], log_skip)?,
            sums: Plan::interpreted(stream, program.sums(), program.classes(), log_skip)?,
            generated: Generated::default(),
            cosets: stream.upload(&cosets_of_inputs(&program))?,
            program: Arc::new(program),
        })
    }

    /// Whether the AIR reads the next row, so that each column is opened there as well.
    pub fn rotates(&self) -> bool {
        self.rotates
    }

    pub(crate) fn share(&self, stream: &Stream) -> warpsum_device::Result<()> {
        self.fractions.share(stream)?;
        self.sums.share(stream)?;
        stream.share(&self.cosets)
    }
}

fn inputs_with_openings(
    used: &[Input],
    widths: &[usize],
    rotates: bool,
) -> (Vec<Input>, Vec<Vec<usize>>) {
    let positions: HashMap<Input, usize> = used.iter().copied().zip(0..).collect();
    let (mut inputs, mut opened) = (used.to_vec(), vec![Vec::new(); widths.len()]);
    for (part, &width) in widths.iter().enumerate() {
        for (index, next) in itertools::iproduct!(0..width, [false, true]) {
            if rotates || !next {
                let input = Input::Column(Column { part, index, next });
                opened[part].push(positions.get(&input).copied().unwrap_or_else(|| {
                    inputs.push(input);
                    inputs.len() - 1
                }));
            }
        }
    }
    (inputs, opened)
}

fn cosets_of_inputs<F: DeviceField>(program: &Program<F>) -> Vec<Cosets> {
    let mut cosets = vec![Cosets { begin: 1, end: 0 }; program.inputs().len()];
    for class in program.classes() {
        let Range { start, end } = cosets_of(class);
        let positions = program.sums().blocks[class.blocks.clone()].iter().cloned().flatten();
        for operand in positions.flat_map(|position| program.sums().rules[position].operands) {
            if let Operand::Input(input) = operand {
                let needed = &mut cosets[input as usize];
                (needed.begin, needed.end) =
                    (needed.begin.min(start as u32), needed.end.max(end as u32));
            }
        }
    }
    cosets
}
