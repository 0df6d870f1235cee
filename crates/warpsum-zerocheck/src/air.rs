//! An AIR, compiled once and kept on the device.

use std::{collections::HashMap, ops::Range};

use warpsum_device::{Buffer, Stream, ensure_shape, plain};
use warpsum_field::{DeviceField, MAX_LOG_SKIP};
use warpsum_rules::{Channel, Class, Column, Dag, EncodedRule, Input, Operand, Program};

use crate::{
    Result,
    machine::{Unit, upload_rules},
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
    pub(crate) program: Program<F>,
    pub(crate) widths: Vec<usize>,
    pub(crate) public_values: usize,
    pub(crate) log_skip: usize,
    /// The program's inputs, then the columns that only the openings need.
    pub(crate) inputs: Vec<Input>,
    /// For each part, the positions in `inputs` of what it opens.
    pub(crate) opened: Vec<Vec<usize>>,
    pub(crate) rotates: bool,
    pub(crate) fraction_rules: Buffer<EncodedRule>,
    pub(crate) sum_rules: Buffer<EncodedRule>,
    pub(crate) fraction_units: Buffer<Unit>,
    /// Each class on its cosets. Sums follow the classes, then the points.
    pub(crate) univariate_units: Buffer<Unit>,
    /// Each class at 0, 2, 3, …, its degree. Sums start at `first_sum_of_degree`.
    pub(crate) multilinear_units: Buffer<Unit>,
    /// Every block at point 0, into one sum.
    pub(crate) check_units: Buffer<Unit>,
    pub(crate) cosets: Buffer<Cosets>,
}

/// The cosets of the skip domain on which round 0 evaluates a class. A polynomial of degree k takes
/// k of them; constraints are known to vanish on coset 0, the trace itself.
pub(crate) fn cosets_of(class: &Class) -> Range<usize> {
    usize::from(class.channel == Channel::Constraints)..class.degree
}

/// A later round has k sums for the terms of degree k.
pub(crate) fn first_sum_of_degree(degree: usize) -> usize {
    degree * (degree - 1) / 2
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
        let whole =
            |blocks: &[Range<usize>]| Vec::from_iter(blocks.iter().map(|b| Unit::new(b, 0, 0)));
        Ok(Self {
            name: name.to_owned(),
            widths: dag.widths.clone(),
            public_values: dag.public_values,
            log_skip,
            inputs,
            opened,
            rotates,
            fraction_rules: upload_rules(stream, program.fractions())?,
            sum_rules: upload_rules(stream, program.sums())?,
            fraction_units: stream.upload(&whole(&program.fractions().blocks))?,
            univariate_units: stream.upload(&univariate_units(&program, log_skip))?,
            multilinear_units: stream.upload(&multilinear_units(&program))?,
            check_units: stream.upload(&whole(&program.sums().blocks))?,
            cosets: stream.upload(&cosets_of_inputs(&program))?,
            program,
        })
    }

    /// Whether the AIR reads the next row, so that each column is opened there as well.
    pub fn rotates(&self) -> bool {
        self.rotates
    }

    pub(crate) fn share(&self, stream: &Stream) -> warpsum_device::Result<()> {
        let units = [
            &self.fraction_units,
            &self.univariate_units,
            &self.multilinear_units,
            &self.check_units,
        ];
        units.into_iter().try_for_each(|units| stream.share(units))?;
        stream.share(&self.fraction_rules)?;
        stream.share(&self.sum_rules)?;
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

fn blocks_of<'a, F: DeviceField>(program: &'a Program<F>, class: &Class) -> &'a [Range<usize>] {
    &program.sums().blocks[class.blocks.clone()]
}

fn univariate_units<F: DeviceField>(program: &Program<F>, log_skip: usize) -> Vec<Unit> {
    let points = program.classes().iter().flat_map(|class| {
        let Range { start, end } = cosets_of(class);
        (start << log_skip..end << log_skip).map(move |point| (class, point))
    });
    let mut units = Vec::new();
    for (sum, (class, point)) in points.enumerate() {
        units.extend(blocks_of(program, class).iter().map(|block| Unit::new(block, point, sum)));
    }
    // Units of one point read the same memory.
    units.sort_by_key(Unit::point);
    units
}

fn multilinear_units<F: DeviceField>(program: &Program<F>) -> Vec<Unit> {
    // A linear constraint that holds on every row holds between them too.
    let classes = program.classes().iter().filter(|class| !cosets_of(class).is_empty());
    let mut units = Vec::new();
    for class in classes {
        let sums =
            || [0].into_iter().chain(2..=class.degree).zip(first_sum_of_degree(class.degree)..);
        for block in blocks_of(program, class) {
            units.extend(sums().map(|(point, sum)| Unit::new(block, point, sum)));
        }
    }
    units
}

fn cosets_of_inputs<F: DeviceField>(program: &Program<F>) -> Vec<Cosets> {
    let mut cosets = vec![Cosets { begin: 1, end: 0 }; program.inputs().len()];
    for class in program.classes() {
        let Range { start, end } = cosets_of(class);
        let positions = blocks_of(program, class).iter().cloned().flatten();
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
