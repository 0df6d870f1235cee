//! An AIR's sums as units of work, for the interpreter or for generated kernels.

use std::ops::Range;

use warpsum_device::{Buffer, Library, Result, Span, Stream, plain};
use warpsum_field::{DeviceField, univariate::LagrangeBasis};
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

/// What an AIR is compiled for.
#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Swirl { log_skip: usize },
    Padded,
}

/// What a launch computes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    /// SWIRL: each class on its cosets. The sums follow the classes, then the points.
    Univariate,
    /// SWIRL: every block once, on even rows alone, into one sum.
    Whole,
    /// Each class at the points of its [`later_basis`] but 1. SWIRL's sums start at
    /// [`first_sum_of_degree`]; padded ones at [`LINE`] times the [`group_of`] the class.
    Multilinear,
    /// Padded: `Multilinear`, and then the point 1.
    WholeLine,
    /// Padded: `WholeLine` on a trace itself.
    Pairs,
    /// Padded: `WholeLine` in each of a trace's first two variables. A group has `LINE` lines.
    Quads,
}

/// The room for one line's sums in the padded protocol, which is one more than its highest degree.
pub(crate) const LINE: usize = 4;

/// The padded protocol sums the columns as group 0, and the constraints of each degree as that group.
pub(crate) fn group_of(class: &Class) -> Option<usize> {
    match class.channel {
        Channel::Numerators => Some(0),
        Channel::Denominators => None,
        Channel::Constraints => Some(class.degree),
    }
}

/// The cosets of the skip domain on which round 0 evaluates a class. A polynomial of degree k takes
/// k of them; constraints are known to vanish on coset 0, the trace itself.
pub(crate) fn cosets_of(class: &Class) -> Range<usize> {
    usize::from(class.channel == Channel::Constraints)..class.degree
}

/// A later round sums a polynomial at as many of 0, 2, −1, 3, −2, … as its degree. The basis has
/// those points and then 1, where the claim gives its value.
pub(crate) fn later_basis<F: DeviceField>(degree: usize) -> LagrangeBasis<F> {
    let beyond = (1..).flat_map(|step| [F::from_u32(1 + step), -F::from_u32(step)]);
    let summed = [F::ZERO].into_iter().chain(beyond).take(degree);
    LagrangeBasis::new(&Vec::from_iter(summed.chain([F::ONE])))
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
    units: Vec<(Task, Buffer<Unit>)>,
}

impl Plan {
    /// `classes` may be empty for rules that only [`Task::Whole`] runs.
    pub(crate) fn interpreted(
        stream: &Stream,
        rules: &Rules,
        classes: &[Class],
        protocol: Protocol,
    ) -> Result<Self> {
        // The machine reads one rule ahead.
        let encoded = Vec::from_iter(rules.rules.iter().map(Rule::encode).chain([[0; 4]]));
        let by_class = classes.iter().map(|class| (class, &rules.blocks[class.blocks.clone()]));
        let units = upload_units(stream, &rules.blocks, &Vec::from_iter(by_class), protocol)?;
        Ok(Self { library: None, rules: stream.upload(&encoded)?, slots: rules.slots, units })
    }

    pub(crate) fn generated<F: DeviceField>(
        stream: &Stream,
        program: &Program<F>,
        (library, source): &(&'static Library, Source),
        protocol: Protocol,
    ) -> Result<Self> {
        let by_class = program.classes().iter().zip(source.blocks.iter().map(Vec::as_slice));
        let units =
            upload_units(stream, &source.blocks.concat(), &Vec::from_iter(by_class), protocol)?;
        Ok(Self { library: Some(library), rules: stream.upload(&source.table)?, slots: 0, units })
    }

    /// Empty for a task of the other protocol.
    pub(crate) fn units(&self, task: Task) -> Span<'_, Unit> {
        self.units
            .iter()
            .find(|(own, _)| *own == task)
            .map_or(Span::EMPTY, |(_, units)| units.span())
    }

    pub(crate) fn share(&self, stream: &Stream) -> Result<()> {
        self.units.iter().try_for_each(|(_, units)| stream.share(units))?;
        stream.share(&self.rules)
    }
}

type ClassBlocks<'a> = (&'a Class, &'a [Range<usize>]);

fn upload_units(
    stream: &Stream,
    blocks: &[Range<usize>],
    classes: &[ClassBlocks<'_>],
    protocol: Protocol,
) -> Result<Vec<(Task, Buffer<Unit>)>> {
    let units = match protocol {
        Protocol::Swirl { log_skip } => {
            // A linear constraint that holds on every row holds between them too.
            let first_sum = |class: &Class| {
                (!cosets_of(class).is_empty()).then(|| first_sum_of_degree(class.degree))
            };
            vec![
                (Task::Univariate, univariate_units(classes, log_skip)),
                (Task::Multilinear, line_units(classes, false, first_sum)),
                (Task::Whole, blocks.iter().map(|block| Unit::new(block, PER_DEGREE, 0)).collect()),
            ]
        }
        Protocol::Padded => {
            let first_sum = |class: &Class| group_of(class).map(|group| LINE * group);
            vec![
                (Task::Multilinear, line_units(classes, false, first_sum)),
                (Task::WholeLine, line_units(classes, true, first_sum)),
                (Task::Pairs, quad_units(classes, true)),
                (Task::Quads, quad_units(classes, false)),
            ]
        }
    };
    units.into_iter().map(|(task, units)| Ok((task, stream.upload(&units)?))).collect()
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
const PER_DEGREE: usize = 256;

fn line_units(
    classes: &[ClassBlocks<'_>],
    with_one: bool,
    first_sum: impl Fn(&Class) -> Option<usize>,
) -> Vec<Unit> {
    let mut units = Vec::new();
    for &(class, blocks) in classes {
        let Some(sum) = first_sum(class) else { continue };
        let first = PER_DEGREE * class.degree + PER_DEGREE / 2 * usize::from(with_one);
        let passes = first..first + class.degree + usize::from(with_one);
        units.extend(
            itertools::iproduct!(blocks, passes).map(|(block, pass)| Unit::new(block, pass, sum)),
        );
    }
    longest_first(units)
}

/// See `QuadSums` in `cuda/zerocheck/padded.cuh`. By pairs, the lines at 0 and 1 are the two pairs.
fn quad_units(classes: &[ClassBlocks<'_>], by_pairs: bool) -> Vec<Unit> {
    let mut units = Vec::new();
    for &(class, blocks) in classes {
        let Some(group) = group_of(class) else { continue };
        let points = (0..if by_pairs { 1 } else { class.degree }).chain([LINE - 1]);
        units.extend(itertools::iproduct!(blocks, points.enumerate()).map(
            |(block, (line, point))| {
                let line = if by_pairs { group } else { LINE * group + line };
                Unit::new(block, PER_DEGREE * class.degree + point, LINE * line)
            },
        ));
    }
    longest_first(units)
}

/// Units of about one length keep their order.
fn longest_first(mut units: Vec<Unit>) -> Vec<Unit> {
    const ABOUT: u32 = 256;
    units.sort_by_key(|unit| std::cmp::Reverse((unit.end - unit.begin) / ABOUT));
    units
}
