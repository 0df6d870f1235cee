//! An AIR's sums as units of work, for the interpreter or for generated kernels.

use std::ops::Range;

use warpsum_device::{Buffer, Library, Result, Stream, plain};
use warpsum_field::DeviceField;
use warpsum_rules::{Channel, Class, EncodedRule, Program, Rule, Rules, Source};

plain! {
    /// A block to run at one point, and the sum that it adds to.
    pub(crate) struct Unit {
        begin: u32,
        end: u32,
        point: u32,
        sum: u32,
    }
}

impl Unit {
    fn new(block: &Range<usize>, point: usize, sum: usize) -> Self {
        let [begin, end, point, sum] = [block.start, block.end, point, sum].map(|n| n as u32);
        Self { begin, end, point, sum }
    }
}

/// What a launch computes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    /// Each class on its cosets. The sums follow the classes, then the points.
    Univariate,
    /// Each class at as many of [`later_points`] as its degree. Sums start at [`first_sum_of_degree`].
    Multilinear,
    /// Every block once, on even rows alone, into one sum.
    Whole,
}

/// The cosets of the skip domain on which round 0 evaluates a class. A polynomial of degree k takes
/// k of them; constraints are known to vanish on coset 0, the trace itself.
pub(crate) fn cosets_of(class: &Class) -> Range<usize> {
    usize::from(class.channel == Channel::Constraints)..class.degree
}

/// Where the later rounds evaluate: 0, 2, −1, 3, −2, … The claim gives the value at 1.
pub(crate) fn later_points<F: DeviceField>() -> impl Iterator<Item = F> {
    [F::ZERO].into_iter().chain((1..).flat_map(|step| [F::from_u32(1 + step), -F::from_u32(step)]))
}

/// A later round has k sums for the terms of degree k.
pub(crate) fn first_sum_of_degree(degree: usize) -> usize {
    degree * (degree - 1) / 2
}

pub(crate) struct Plan {
    /// `None` for the interpreter.
    pub(crate) library: Option<&'static Library>,
    /// The rules, or the table of generated code.
    pub(crate) rules: Buffer<EncodedRule>,
    pub(crate) slots: usize,
    /// For each task.
    units: [Buffer<Unit>; 3],
}

impl Plan {
    /// `classes` may be empty for rules that only [`Task::Whole`] runs.
    pub(crate) fn interpreted(
        stream: &Stream,
        rules: &Rules,
        classes: &[Class],
        log_skip: usize,
    ) -> Result<Self> {
        // The machine reads one rule ahead.
        let encoded = Vec::from_iter(rules.rules.iter().map(Rule::encode).chain([[0; 4]]));
        let by_class = classes.iter().map(|class| (class, &rules.blocks[class.blocks.clone()]));
        let units = upload_units(stream, &rules.blocks, &Vec::from_iter(by_class), log_skip)?;
        Ok(Self { library: None, rules: stream.upload(&encoded)?, slots: rules.slots, units })
    }

    pub(crate) fn generated<F: DeviceField>(
        stream: &Stream,
        program: &Program<F>,
        (library, source): (&'static Library, &Source),
        log_skip: usize,
    ) -> Result<Self> {
        let by_class = program.classes().iter().zip(source.blocks.iter().map(Vec::as_slice));
        let units =
            upload_units(stream, &source.blocks.concat(), &Vec::from_iter(by_class), log_skip)?;
        Ok(Self { library: Some(library), rules: stream.upload(&source.table)?, slots: 0, units })
    }

    pub(crate) fn units(&self, task: Task) -> &Buffer<Unit> {
        &self.units[task as usize]
    }

    pub(crate) fn share(&self, stream: &Stream) -> Result<()> {
        self.units.iter().try_for_each(|units| stream.share(units))?;
        stream.share(&self.rules)
    }
}

type ClassBlocks<'a> = (&'a Class, &'a [Range<usize>]);

fn upload_units(
    stream: &Stream,
    blocks: &[Range<usize>],
    classes: &[ClassBlocks<'_>],
    log_skip: usize,
) -> Result<[Buffer<Unit>; 3]> {
    let whole = Vec::from_iter(blocks.iter().map(|block| Unit::new(block, line_point(1, 0), 0)));
    let [univariate, multilinear] =
        [univariate_units(classes, log_skip), multilinear_units(classes)];
    Ok([stream.upload(&univariate)?, stream.upload(&multilinear)?, stream.upload(&whole)?])
}

fn univariate_units(classes: &[ClassBlocks<'_>], log_skip: usize) -> Vec<Unit> {
    let points = classes.iter().flat_map(|&(class, blocks)| {
        let Range { start, end } = cosets_of(class);
        (start << log_skip..end << log_skip).map(move |point| (blocks, point))
    });
    let mut units = Vec::new();
    for (sum, (blocks, point)) in points.enumerate() {
        units.extend(blocks.iter().map(|block| Unit::new(block, point, sum)));
    }
    // Units of one point read the same memory.
    units.sort_by_key(|unit| unit.point);
    units
}

/// See `MultilinearSums` in `cuda/zerocheck/multilinear.cuh`.
fn line_point(degree: usize, pass: usize) -> usize {
    256 * degree + pass
}

fn multilinear_units(classes: &[ClassBlocks<'_>]) -> Vec<Unit> {
    let mut units = Vec::new();
    // A linear constraint that holds on every row holds between them too.
    for &(&Class { degree, .. }, blocks) in
        classes.iter().filter(|(class, _)| !cosets_of(class).is_empty())
    {
        let unit =
            |(block, pass)| Unit::new(block, line_point(degree, pass), first_sum_of_degree(degree));
        units.extend(itertools::iproduct!(blocks, 0..degree).map(unit));
    }
    // Long blocks start first.
    units.sort_by_key(|unit| std::cmp::Reverse((unit.end - unit.begin) / 256));
    units
}
