//! An AIR, compiled once and kept on the device.

use std::{collections::HashMap, ops::Range};

use warpsum_device::{Buffer, Stream, ensure_shape, plain};
use warpsum_field::{DeviceField, Ext, MAX_LOG_SKIP, multilinear::EqSuffixes, testing::Inputs};
use warpsum_rules::{Column, Dag, Input, Operand, Program};

use crate::{
    Result,
    batch::Batch,
    evaluator::Evaluator,
    lists::Lists,
    multilinear::Tables,
    plan::{Plan, Protocol, cosets_of},
    univariate::LOG_WHOLE_TILE,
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
    pub(crate) widths: Vec<usize>,
    pub(crate) public_values: usize,
    pub(crate) log_skip: usize,
    /// The program's inputs, then the columns that only the openings need.
    pub(crate) inputs: Vec<Input>,
    /// For each part, the positions in `inputs` of what it opens.
    pub(crate) opened: Vec<Vec<usize>>,
    pub(crate) rotates: bool,
    pub(crate) fractions: Plan,
    pub(crate) sums: Evaluator<F>,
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
        let protocol = Protocol::Swirl { log_skip };
        Ok(Self {
            widths: dag.widths.clone(),
            public_values: dag.public_values,
            log_skip,
            inputs,
            opened,
            rotates,
            fractions: Plan::interpreted(stream, program.fractions(), &[], protocol)?,
            cosets: stream.upload(&cosets_of_inputs(&program))?,
            sums: Evaluator::new(stream, name, program, protocol)?,
        })
    }

    /// Whether the AIR reads the next row, so that each column is opened there as well.
    pub fn rotates(&self) -> bool {
        self.rotates
    }

    /// Whether proofs now use generated kernels for this AIR where those are faster.
    pub fn is_generated(&self) -> bool {
        self.sums.is_generated()
    }

    /// What the kernels of `plans`, or else the interpreter's, make of one tile of fixed random rows.
    pub(crate) fn sample_sums(&self, stream: &Stream, plans: &[Plan]) -> Result<Vec<Ext<F>>> {
        let (mut random, rows) = (Inputs::new(0), 1 << (self.log_skip + LOG_WHOLE_TILE));
        let cells = stream.upload(&random.elements(rows + 4 * self.inputs.len()))?;
        let terms = self.sums.program.classes().last().map_or(0, |class| class.terms.end);
        let weights = Lists::upload(stream, [random.challenges(terms)])?;
        let eq = EqSuffixes::new(stream, &random.challenges(LOG_WHOLE_TILE))?;
        let public_values = random.elements(self.public_values);

        let batch = Batch::of_windows(stream, self, plans, (cells.span(), rows), &public_values)?;
        let first = batch.univariate_sums(&weights, eq.of_last(LOG_WHOLE_TILE))?;
        let later = Tables::new(&batch, random.challenge(), || Ok(weights), &eq)?.round_sums()?;
        Ok([first, later.concat()].concat())
    }

    pub(crate) fn share(&self, stream: &Stream) -> warpsum_device::Result<()> {
        self.fractions.share(stream)?;
        self.sums.interpreted.share(stream)?;
        stream.share(&self.cosets)
    }
}

pub(crate) fn inputs_with_openings(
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
